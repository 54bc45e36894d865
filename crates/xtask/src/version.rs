//! Changing the project's version in every file that states it.
//!
//! Rust code takes the version from cargo. The files that this edits have no such means, and must
//! work as they stand in the checkout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use regex_lite::{Captures, Regex};
use tinplate_rig::paths;

use crate::process::{cargo, run_in_terminal};

/// The project's version, which is also the tag of its images.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Matches a version such as `1.2.3` or `1.2.3-rc.1`. SemVer also allows `+build`, but an image's
/// tag does not.
const VERSION_PATTERN: &str = r"\d+\.\d+\.\d+(?:-[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?";

/// Each matches the text that comes right before a statement of the project's version.
const PREFIX_PATTERNS: [&str; 4] = [
    // Cargo.toml: the version that every crate inherits.
    r#"^\[workspace\.package\]\s+version = ""#,
    // Cargo.toml: `cargo package` wants a version beside the path of each packaged dependency.
    r#"^tinplate-[a-z-]+ = \{ path = "[^"]+", version = ""#,
    // Dockerfile.actions: the image's label.
    r"org\.opencontainers\.image\.version=",
    // The templates and the README: an action's image.
    r"tinplate/[a-z0-9-]+:",
];

/// What is searched. It leaves out build output, lock files, and the files that a user has saved
/// at the top of the checkout.
const SEARCHED: [&str; 13] = [
    ".ci",
    ".github",
    "Cargo.toml",
    "Dockerfile.actions",
    "README.md",
    "actions",
    "crates",
    "deny.toml",
    "docs",
    "fuzz/Cargo.toml",
    "fuzz/src",
    "templates",
    "tests",
];

#[derive(clap::Args)]
pub struct Options {
    /// The new version, such as 1.2.3 or 1.2.3-rc.1
    #[arg(value_name = "X.Y.Z", value_parser = parse_version)]
    new_version: String,
}

fn parse_version(text: &str) -> anyhow::Result<String> {
    let whole_version = Regex::new(&format!("^{VERSION_PATTERN}$"))?;
    ensure!(whole_version.is_match(text), "write three numbers, as in 1.2.3 or 1.2.3-rc.1");
    // Cargo could not read its manifest after such a change, and so could not run this again.
    let leading_zero = Regex::new(r"(^|[.-])0\d+($|[.-])")?;
    ensure!(!leading_zero.is_match(text), "write the numbers without leading zeros");
    Ok(text.to_owned())
}

/// Writes the new version into every file that states one, and into the lock files.
pub fn run(options: &Options) -> anyhow::Result<()> {
    let statements = VersionStatements::new()?;
    for file in searched_files()? {
        let changed = statements.set_to(&options.new_version, &file.text);
        if changed != file.text {
            let name = file.path.display();
            fs::write(&file.path, changed).with_context(|| format!("cannot write {name}"))?;
            println!("Changed {name}");
        }
    }
    for manifest in ["Cargo.toml", "fuzz/Cargo.toml"] {
        // With --workspace, the versions of other people's crates stay as they are locked.
        run_in_terminal(&mut cargo(&["update", "--workspace", "--manifest-path", manifest]))?;
    }
    Ok(())
}

/// Finds the places in a text that state the project's version, whichever version they give.
struct VersionStatements(Regex);

impl VersionStatements {
    fn new() -> anyhow::Result<Self> {
        let prefixes = PREFIX_PATTERNS.join("|");
        Ok(Self(Regex::new(&format!("(?m)(?<prefix>{prefixes}){VERSION_PATTERN}"))?))
    }

    /// `text` with `version` in each of those places.
    fn set_to(&self, version: &str, text: &str) -> String {
        // The regular expression is slow in a debug build, and most files cannot match it.
        if !text.contains("tinplate/") && !text.contains("version") {
            return text.to_owned();
        }
        let restate = |statement: &Captures| format!("{}{version}", &statement["prefix"]);
        self.0.replace_all(text, restate).into_owned()
    }
}

/// A file and its content.
struct TextFile {
    path: PathBuf,
    text: String,
}

/// Every text file at or under the paths in [`SEARCHED`].
fn searched_files() -> anyhow::Result<Vec<TextFile>> {
    let mut files = Vec::new();
    for name in SEARCHED {
        let path = paths::workspace(name);
        collect_text_files(&path, &mut files).with_context(|| format!("cannot read {name}"))?;
    }
    // The versions in this file are examples.
    files.retain(|file| !file.path.ends_with(file!()));
    Ok(files)
}

/// Adds the UTF-8 files at or under `path`. Links are not followed, so no file is listed twice.
fn collect_text_files(path: &Path, files: &mut Vec<TextFile>) -> std::io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            collect_text_files(&entry?.path(), files)?;
        }
    } else if metadata.is_file()
        && let Ok(text) = String::from_utf8(fs::read(path)?)
    {
        files.push(TextFile { path: path.to_owned(), text });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line with one of these gives some other version, which may happen to equal the project's.
    const OTHER_VERSIONS: [&str; 3] = ["cniVersion", "imageLayoutVersion", "deprecated(since"];

    #[test]
    fn no_file_states_a_stale_version() {
        let statements = VersionStatements::new().unwrap();
        for file in searched_files().unwrap() {
            assert!(
                statements.set_to(VERSION, &file.text) == file.text,
                "{} states another version; run `cargo xtask version {VERSION}`",
                file.path.display()
            );
        }
    }

    #[test]
    fn changing_the_version_leaves_the_old_one_in_no_file() {
        let statements = VersionStatements::new().unwrap();
        // More digits or parts on either side would make it an IP address or another version.
        let old_version = format!(r"(^|[^\d.]){}($|[^\d.]|\.$|\.\D)", regex_lite::escape(VERSION));
        let old_version = Regex::new(&old_version).unwrap();
        let files = searched_files().unwrap();
        let stating: Vec<_> = files.iter().filter(|file| file.text.contains(VERSION)).collect();
        assert!(stating.iter().any(|file| file.path.ends_with("templates/talos.yaml")));
        for file in stating {
            for line in statements.set_to("999.999.999", &file.text).lines() {
                let is_other_version = OTHER_VERSIONS.iter().any(|word| line.contains(word));
                assert!(
                    is_other_version || !old_version.is_match(line),
                    "`cargo xtask version` would miss this line of {}:\n{line}\n\
                     Reword it, or add to PREFIX_PATTERNS or OTHER_VERSIONS in {}",
                    file.path.display(),
                    file!()
                );
            }
        }
    }

    #[test]
    fn a_stale_or_prerelease_version_is_replaced_whole() {
        let statements = VersionStatements::new().unwrap();
        for old in ["0.0.9", "10.20.30", "1.2.3-rc.1"] {
            let changed = statements.set_to("2.0.0", &format!("Pull r.test/tinplate/kexec:{old}."));
            assert_eq!(changed, "Pull r.test/tinplate/kexec:2.0.0.");
        }
    }

    #[test]
    fn the_versions_of_other_things_are_left_alone() {
        let text = "image: quay.io/tinkerbell/actions/kexec:1.2.3\n\
                    image: r.test/tinplate/kexec:7\n\
                    clap = { version = \"4.5.1\" }\n\
                    version = \"1.2.3\"\n";
        assert_eq!(VersionStatements::new().unwrap().set_to("2.0.0", text), text);
    }

    #[test]
    fn a_new_version_must_suit_both_cargo_and_a_registry() {
        for good in ["1.2.3", "1.2.3-rc.1"] {
            assert_eq!(parse_version(good).unwrap(), good);
        }
        for bad in ["", "1.2", "v1.2.3", "1.2.3.4", "1.2.3+build", "01.2.3", "1.2.3-rc.01"] {
            assert!(parse_version(bad).is_err(), "{bad}");
        }
    }
}
