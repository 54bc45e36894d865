//! GRUB's scripts, quoting and kernel arguments, against `grub-emu`.
//!
//! The actions differ from it on purpose in these ways, which the scripts avoid:
//! - A kernel, an initrd and a sourced file are found whatever the disk's number in their device.
//! - A command that has no say in what boots succeeds, even if GRUB does not have it. `regexp` and
//!   `smbios` fail, wildcards are not expanded, and `$?` is only ever 0 or 1.
//! - `search` does not remember where it found the same key before.
//! - A kernel that is not in btrfs's top level is looked for in the default subvolume.
//! - A grubenv is read even without its first line.
//! - Red Hat's and SUSE's configs keep `\x20`, which Debian's GRUB does not.
//! - An entry with an unescaped `&`, `|`, `<` or `>` is read with a warning. GRUB rejects it.

mod scripts;
mod volumes;

use fastrand::Rng;
use tinplate_rig::judges::grub::{Boot, Grub};
use tinplate_rig::needs;

use crate::fixture::Fixture;
use crate::kexec::loaders::{Firmware, dry_run};
use crate::process::finish;

const CONFIG: &str = "(hd0,gpt1)/grub/grub.cfg";

/// A fixture with the file `disk`, whose first partition [`write_files`] fills.
fn fixture() -> Fixture {
    let fixture = Fixture::new();
    for file in ["one/kernel", "two/kernel", "two/second"] {
        fixture.put(file, "kernel");
    }
    for index in 0..scripts::EXPERIMENTS {
        fixture.put(&format!("one/both-{index}"), "");
        fixture.put(&format!("two/both-{index}"), "");
    }
    fixture.put("one/empty", "");
    fixture.put("one/grub/more.cfg", "sourced=\"$sourced$n\"\n");
    fixture.sh(&format!(
        "truncate -s 1200K disk; sgdisk -a 1 -n 1:64:+512K -n 2:1088:+512K disk
        mke2fs -q -t ext2 -N 64 -L two -U {} -d two -E offset=557056 disk 512K",
        scripts::UUID
    ));
    fixture
}

/// Makes the first partition of `disk` anew from the directory `one`.
fn write_files(fixture: &Fixture) {
    fixture.sh("mke2fs -q -F -t ext2 -N 64 -L one -d one -E offset=32768,nodiscard disk 512K");
}

/// A grubenv file, which is always padded to 1024 bytes.
fn grubenv(variables: &str) -> String {
    format!("{:#<1024}", format!("# GRUB Environment Block\n{variables}\n"))
}

/// A command line's arguments as the kernel parts them, without the quotes that it drops.
fn split_like_the_kernel(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let arguments = line.split(|c: char| {
        is_quoted ^= c == '"';
        c == ' ' && !is_quoted
    });
    arguments.filter(|text| !text.is_empty()).map(|text| text.replace('"', "")).collect()
}

/// What the kernel gets. `grub-emu` lacks this last step, so it follows GRUB's `lib/cmdline.c`.
fn received(boot: &Boot) -> Vec<String> {
    let quoted = boot.arguments.iter().map(|argument| {
        let escaped = argument.replace('\\', r"\\").replace('\'', r"\'").replace('"', "\\\"");
        if argument.contains(' ') { format!("\"{escaped}\"") } else { escaped }
    });
    split_like_the_kernel(&quoted.collect::<Vec<_>>().join(" "))
}

/// Asserts that kexec plans to boot what GRUB has booted.
#[track_caller]
fn assert_kexec_agrees(fixture: &Fixture, boot: &Boot, case: &str) {
    let finished = dry_run(fixture);
    let plan = finished.last_record();
    assert_eq!(plan["kernel"], boot.kernel, "{}\n{case}", finished.log);
    assert_eq!(plan["initrds"], serde_json::json!(boot.initrds), "{case}");
    assert_eq!(split_like_the_kernel(plan["cmdline"].as_str().unwrap()), received(boot), "{case}");
}

/// Has bootargs add `extra` on the file `disk`.
fn add_arguments(fixture: &Fixture, extra: &[&str], case: &str) {
    let run =
        fixture.action("bootargs").set("DEST_DISK", "disk").set("CMD_LINE_APPEND", extra.join(" "));
    let finished = finish(run);
    assert_eq!(finished.code, Some(0), "{}\n{case}", finished.log);
}

/// Asserts that GRUB passes `extra`, and all that it passed before except what that replaces.
#[track_caller]
fn assert_added(before: &Boot, after: &Boot, extra: &[&str], case: &str) {
    let extra: Vec<_> = extra.iter().map(|argument| argument.replace('"', "")).collect();
    let key = |argument: &String| argument.split('=').next().unwrap().to_owned();
    let stays = |old: &&String| !extra.iter().any(|new| key(new) == key(old));
    let mut expected: Vec<_> = before.arguments.iter().filter(stays).chain(&extra).collect();
    let mut passed: Vec<_> = after.arguments.iter().collect();
    expected.sort();
    passed.sort();
    assert_eq!(passed, expected, "{case}");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn generated_scripts_boot_what_grub_boots_before_and_after_bootargs() {
    if !needs::root() {
        return;
    }
    let fixture = fixture();
    let grub = Grub::new(&fixture).unwrap();
    Firmware::Bios.pretend(&fixture);
    fixture.put("one/grub/grubenv", grubenv("saved=more>1"));
    for seed in 0..32 {
        let mut random = Rng::with_seed(seed);
        let mut config = scripts::config(&mut random);
        let is_edited = seed % 2 == 0;
        if is_edited {
            // A lone quote would hide all later arguments from the kernel, so bootargs refuses it.
            config = config.replace(r#""\$\"""#, r#""\$""#);
        }
        let mut extra = scripts::kernel_arguments(&mut random);
        extra.push("mac=${mac}");
        let case = format!("seed {seed}, adding {extra:?} to:\n{config}");
        fixture.put("one/grub/grub.cfg", &config);
        write_files(&fixture);
        let before = grub.boot("disk", CONFIG, "").expect(&case);
        assert_kexec_agrees(&fixture, &before, &case);

        if is_edited {
            add_arguments(&fixture, &extra, &case);
            let after = grub.boot("disk", CONFIG, "").expect(&case);
            assert_added(&before, &after, &extra, &case);
            assert_kexec_agrees(&fixture, &after, &case);
        }
    }
}

/// Debian's GRUB has no `blscfg`. This stands in for it with the script that Red Hat's builds from
/// the entry that is on the disk now, so that GRUB itself judges the quoting.
fn blscfg(fixture: &Fixture, kernelopts: &str) -> String {
    let entry = fixture.sh("debugfs -R 'cat loader/entries/os.conf' 'disk?offset=32768'");
    let options = entry.lines().find_map(|line| line.strip_prefix("options ")).unwrap();
    let options = options.replace("$kernelopts", kernelopts);
    format!("function blscfg {{\nmenuentry os {{\nlinux /kernel {options}\ninitrd /empty\n}}\n}}")
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn bls_options_reach_the_kernel_through_grubs_script_language() {
    if !needs::root() {
        return;
    }
    let fixture = fixture();
    let grub = Grub::new(&fixture).unwrap();
    Firmware::Bios.pretend(&fixture);
    let kernelopts = "saved='a;b' rw";
    fixture.put("one/grub/grubenv", grubenv(&format!("kernelopts={kernelopts}")));
    fixture.put("one/grub/grub.cfg", "load_env\nblscfg\n");
    for seed in 0..16 {
        let mut random = Rng::with_seed(seed);
        let options = scripts::options(&mut random);
        let extra = scripts::kernel_arguments(&mut random);
        let case = format!("seed {seed}, adding {extra:?} to: {options}");
        let entry = format!("title OS\nlinux /kernel\ninitrd /empty\noptions {options}\n");
        fixture.put("one/loader/entries/os.conf", entry);
        write_files(&fixture);
        let before = grub.boot("disk", CONFIG, &blscfg(&fixture, kernelopts)).expect(&case);
        assert_kexec_agrees(&fixture, &before, &case);

        add_arguments(&fixture, &extra, &case);
        let after = grub.boot("disk", CONFIG, &blscfg(&fixture, kernelopts)).expect(&case);
        assert_added(&before, &after, &extra, &case);
        assert_kexec_agrees(&fixture, &after, &case);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_stub_that_prefers_an_array_finds_the_boot_partition_by_its_label() {
    if !needs::root() {
        return;
    }
    let fixture = fixture();
    let grub = Grub::new(&fixture).unwrap();
    Firmware::Bios.pretend(&fixture);
    fixture.put(
        "one/grub/grub.cfg",
        "if [ -e (md/array) ]; then prefix=md/array; else search --label two --set prefix; fi
        private=stub
        configfile ($prefix)/real.cfg
        set default=1",
    );
    let entry = |name| {
        format!("menuentry {name} {{\nlinux /kernel {name} $prefix $private\ninitrd /empty\n}}\n")
    };
    fixture.put("two/real.cfg", entry("first") + &entry("second"));
    fixture.sh("mke2fs -q -F -t ext2 -N 64 -L two -d two -E offset=557056,nodiscard disk 512K");
    write_files(&fixture);
    let boot = grub.boot("disk", CONFIG, "").unwrap();
    assert_eq!(boot.arguments, ["first", "hd0,gpt2"]);
    assert_kexec_agrees(&fixture, &boot, "the stub");
}
