//! The menu that systemd-boot would show: BLS entries and unified kernel images.

mod glob;
mod order;

use uuid::{Uuid, uuid};

use self::order::{Rank, Standing};
use crate::menu::{Entry, Label, Linux, Menu};
use crate::{BootDisk, BootFile, bls, efi, uki};

/// The type of the one other partition that systemd-boot reads.
const XBOOTLDR_TYPE: Uuid = uuid!("bc13c2ff-59e6-4262-a352-b275fd6f7172");
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "aa64" } else { "x64" };

/// A BLS entry, or the profiles of one UKI.
struct Candidate {
    rank: Rank,
    entries: Vec<Entry>,
}

/// The menu of the systemd-boot on the volume `esp`, if it has an entry. Files that are of no use
/// go into `problems`.
pub fn menu(disk: &BootDisk, esp: usize, problems: &mut Vec<String>) -> Option<Menu> {
    let extended = disk.all().find(|volume| {
        let partition = disk.volume(*volume).partition.as_ref();
        *volume != esp && partition.is_some_and(|partition| partition.type_guid == XBOOTLDR_TYPE)
    });
    let volumes = [esp].into_iter().chain(extended);
    let found =
        volumes.flat_map(|volume| candidates(disk, volume, &bls::DIRECTORIES[..1], problems));
    arrange(found.collect(), default_pattern(disk, esp))
}

/// Like [`menu`], for a disk without systemd-boot itself: all that `volumes` have.
pub fn any_entries(disk: &BootDisk, volumes: &[usize], problems: &mut Vec<String>) -> Option<Menu> {
    let found =
        volumes.iter().flat_map(|volume| candidates(disk, *volume, &bls::DIRECTORIES, problems));
    arrange(found.collect(), volumes.iter().find_map(|volume| default_pattern(disk, *volume)))
}

fn arrange(candidates: Vec<Candidate>, pattern: Option<String>) -> Option<Menu> {
    // Versions with stray separators have no total order, on which `sort_by` may panic.
    let mut sorted: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let place = sorted.partition_point(|placed| placed.rank.compare(&candidate.rank).is_le());
        sorted.insert(place, candidate);
    }
    let first = sorted.first()?;
    let pattern = pattern.filter(|_| first.rank.standing != Standing::Direct);
    let file = &first.entries.first()?.defined_in;
    let mut menu = Menu::empty(BootFile::new(file.volume, file.directory()), false);
    for Candidate { rank, entries } in sorted {
        for mut entry in entries {
            // A UKI's further profiles are called `<file>@<profile>`.
            let name = entry.defined_in.name();
            let own_id = entry.labels[0].id.as_deref().unwrap_or_default();
            let profile = own_id.strip_prefix(name).unwrap_or_default();
            let is_wanted = |id: &str| {
                let id = format!("{id}{profile}").to_ascii_lowercase();
                pattern
                    .as_ref()
                    .is_some_and(|pattern| glob::matches(pattern.as_bytes(), id.as_bytes()))
            };
            if menu.default.is_none() && (is_wanted(&rank.id) || is_wanted(name)) {
                menu.default = Some(menu.entries.len());
            }
            entry.labels[0].index = menu.entries.len();
            menu.entries.push(entry);
        }
    }
    menu.missing_default = pattern.filter(|_| menu.default.is_none());
    menu.default.get_or_insert(0);
    Some(menu)
}

/// The `default` of loader.conf. `@saved` is none, since a new disk has not been booted yet.
fn default_pattern(disk: &BootDisk, volume: usize) -> Option<String> {
    let config = disk.text(&BootFile::new(volume, "loader/loader.conf")).ok()?;
    let pattern = values(&config, "default").last()?;
    (!pattern.starts_with('@')).then(|| pattern.to_ascii_lowercase())
}

/// The values of `wanted`, without the quotes that may enclose a whole value.
fn values<'t>(text: &'t str, wanted: &'static str) -> impl Iterator<Item = &'t str> {
    let fields = text.lines().filter_map(bls::field);
    fields.filter(move |(key, value)| *key == wanted && !value.is_empty()).map(|(_, value)| {
        let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
        inside('"').or(inside('\'')).unwrap_or(value)
    })
}

fn candidates(
    disk: &BootDisk,
    volume: usize,
    directories: &[&str],
    problems: &mut Vec<String>,
) -> Vec<Candidate> {
    let at = |path| BootFile::new(volume, path);
    // systemd-boot keeps these names for the entries that it makes itself.
    let is_reserved = |file: &BootFile| file.name().to_lowercase().starts_with("auto-");
    let entries = directories.iter().flat_map(|directory| bls::files(disk, &at(directory)));
    let entries = entries.filter(|file| !is_reserved(file)).map(|file| type_1(disk, file));

    let mut names = disk.list(&at("EFI/Linux")).unwrap_or_default();
    names.retain(|name| !name.starts_with('.') && name.to_lowercase().ends_with(".efi"));
    let images = names.iter().map(|name| at("EFI/Linux").join(name));
    let direct = Some(at(efi::DEFAULT_LOADER)).filter(|loader| disk.exists(loader));
    let images = images.filter(|file| !is_reserved(file)).chain(direct);

    let mut found = Vec::new();
    for result in entries.chain(images.map(|file| type_2(disk, &file))) {
        match result {
            Ok(candidate) => found.extend(candidate),
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    found
}

/// The entry in the text file `file`, unless systemd-boot would hide it.
fn type_1(disk: &BootDisk, file: BootFile) -> anyhow::Result<Option<Candidate>> {
    let Some(text) = bls::read(disk, &file) else { return Ok(None) };
    let last = |key| values(&text, key).last().map(str::to_owned);
    if values(&text, "architecture").any(|name| !name.eq_ignore_ascii_case(ARCHITECTURE)) {
        return Ok(None);
    }
    let place = |path: &str| bls::place(disk, BootFile::new(file.volume, &path.replace('\\', "/")));
    let Some(program) = last("linux").or(last("uki")).or(last("efi")) else { return Ok(None) };
    let program = place(&program);
    // systemd-boot hides an entry whose program is missing.
    disk.reader(&program).map(drop)?;

    let options: Vec<_> = values(&text, "options").collect();
    let options = (!options.is_empty()).then(|| options.join(" "));
    let linux = if last("linux").is_some() {
        let initrds = values(&text, "initrd").flat_map(|line| match place(line) {
            whole if disk.exists(&whole) => vec![whole],
            _ => line.split_whitespace().map(place).collect(),
        });
        let cmdline = options.unwrap_or_default();
        Some(Linux { kernel: program.clone(), initrds: initrds.collect(), cmdline })
    } else {
        bls::image(disk, &program, options)
    };
    let unsupported = linux.is_none().then(|| format!("the EFI program {}", program.path));

    let mut rank = Rank::of(file.name());
    rank.sort_key = last("sort-key");
    rank.machine_id = last("machine-id");
    rank.version = last("version");
    let id = bls::stem(file.name()).to_owned();
    let labels = vec![Label { index: 0, title: last("title").unwrap_or(id.clone()), id: Some(id) }];
    let entry = Entry { labels, linux, source: "bls", defined_in: file, unsupported, defect: None };
    Ok(Some(Candidate { rank, entries: vec![entry] }))
}

/// The profiles of `file`, if it is a UKI. It is sorted by what its os-release says.
fn type_2(disk: &BootDisk, file: &BootFile) -> anyhow::Result<Option<Candidate>> {
    let profiles = uki::profiles(disk, file)?;
    let Some(main) = profiles.first() else { return Ok(None) };
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| uki::field(&main.release, key));
    let mut rank = Rank::of(file.name());
    rank.sort_key = first_of(&["IMAGE_ID", "ID"]);
    rank.version = first_of(&["IMAGE_VERSION", "VERSION", "VERSION_ID", "BUILD_ID"]);
    if file.path[1..] == *efi::DEFAULT_LOADER {
        rank.standing = Standing::Direct;
    } else if main.is_foreign || first_of(&["PRETTY_NAME", "IMAGE_ID", "NAME", "ID"]).is_none() {
        rank.standing = Standing::Unlisted;
    }
    let entries = profiles.into_iter().map(|profile| profile.entry).collect();
    Ok(Some(Candidate { rank, entries }))
}
