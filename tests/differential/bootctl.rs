//! systemd-boot's default entry, against `bootctl list`.
//!
//! Where `bootctl` and systemd-boot's own source differ, the actions follow systemd-boot, and the
//! generated disks avoid the case. systemd-boot:
//! - hides an entry whose kernel is missing, or whose `architecture` is another one;
//! - sorts file names in lower case;
//! - takes any file name, and matches `default` against a name with its boot counter too;
//! - drops the quotes around a whole value.
//!
//! The actions differ from both in that Talos's `~1` marks the newer of two UKIs, and in that a UKI
//! without an os-release comes last instead of being left out.

use fastrand::Rng;
use tinplate_rig::judges::bootctl::{Bootctl, ESP, Entry, XBOOTLDR};
use tinplate_rig::needs;

use crate::fixture::Fixture;
use crate::kexec::loaders::{Firmware, dry_run, efi_program};
use crate::random::pick;

/// An entry's file is named by one each of these, the versions and the boot counters.
const NAMES: &[&str] = &["os", "os", "x_linux", "os-v2"];
const VERSIONS: &[&str] = &[
    "",
    "-fallback",
    "-6.9",
    "-6.10",
    "-6.10-rc1",
    "-6.10-1",
    "-6.10.1",
    "-6.10.a",
    "-6.10a",
    "-6.010_2",
    "_lts",
];
const COUNTERS: &[&str] = &["", "", "", "+3", "+1-2", "+0-1", "+0"];
/// Patterns for `default` in loader.conf.
const DEFAULTS: &[&str] =
    &["os*", "*6.?.*", "OS-6.10*", "*[a-f].conf", "*-6.1[0-9]*", "*.efi", "@saved", "gone", "os"];
/// An argument that GRUB would need escaped, and that systemd-boot must get as it is.
const EXTRA: &str = "ds=nocloud;s=http://h/?a=$b&c";

/// `key` and one of `values` as a line, or nothing if the value is empty.
fn line(random: &mut Rng, key: &str, values: &[&'static str]) -> String {
    match pick(random, values) {
        "" => String::new(),
        value => format!("{key}{value}\n"),
    }
}

/// Fills both partitions' directories, and describes them.
fn generate(fixture: &Fixture, random: &mut Rng) -> String {
    let has_sort_keys = random.bool();
    let keys: &[_] = if has_sort_keys { &["", "debian", "fedora", "fedora"] } else { &[""] };
    let versions = &["", "6.9", "6.10", "6.10~rc1", "6.10-1", "6.10^p1", "6.10.1"];
    let family = pick(random, NAMES);
    let mut description = String::new();
    let mut ids = Vec::new();
    for (index, version) in random.choose_multiple(VERSIONS, 5).into_iter().enumerate() {
        let partition = pick(random, &[ESP, ESP, XBOOTLDR]);
        let stem =
            format!("{}{version}", if random.u32(..4) == 0 { pick(random, NAMES) } else { family });
        let counter = pick(random, COUNTERS);
        // A UKI always has a sort key, from its os-release.
        let is_uki = has_sort_keys && random.u32(..3) == 0;
        let directory = if is_uki { "EFI/Linux" } else { "loader/entries" };
        let extension = if is_uki { "efi" } else { "conf" };
        let path = format!("{partition}/{directory}/{stem}{counter}.{extension}");
        let mut text = String::new();
        if is_uki {
            text += &line(random, "ID=", &["debian", "\"fedora\""]);
            text += &line(random, "IMAGE_ID=", &["", "", "appliance"]);
            text += &line(random, "VERSION_ID=", versions);
            text += &line(random, "IMAGE_VERSION=", versions);
            let options = format!("entry={index} uki");
            fixture.put(
                &path,
                efi_program(&[(".osrel", &text), (".cmdline", &options), (".linux", "kernel")]),
            );
        } else {
            text +=
                &format!("title Entry {index}\nlinux /kernel\noptions entry={index}\n\n# A note\n");
            text += &line(random, "sort-key ", keys);
            text += &line(
                random,
                "machine-id ",
                &["", "0123456789abcdef0123456789abcdef", "f123456789abcdef0123456789abcdef"],
            );
            text += &line(random, "version\t", versions);
            text += &line(random, "architecture ", &["", "x64", "X64"]);
            text += &line(random, "options  ", &["", r"a=b;c d=\x20 $e", "q=\"r s\""]);
            text += &line(random, "initrd ", &["", "/kernel\ninitrd /initrd"]);
            fixture.put(&path, &text);
        }
        description += &format!("{path}:\n{text}\n");
        ids.push(format!("{stem}.{extension}"));
    }
    let config = match random.u32(..5) {
        0 => format!("default gone\ndefault {}\n", ids[0]),
        1 | 2 => line(random, "default ", DEFAULTS),
        _ => String::new(),
    };
    fixture.put(&format!("{ESP}/loader/loader.conf"), &config);
    // systemd-boot reads neither of these.
    fixture.put(&format!("{XBOOTLDR}/loader/loader.conf"), format!("default {}\n", ids[1]));
    fixture.put(
        &format!("{ESP}/boot/loader/entries/zz.conf"),
        "sort-key a\nlinux /kernel\noptions stray\n",
    );
    description + &config
}

/// Asserts that kexec plans to boot bootctl's default entry, and returns that.
#[track_caller]
fn assert_kexec_agrees(fixture: &Fixture, bootctl: &Bootctl, case: &str) -> Entry {
    let default = bootctl.list().unwrap().into_iter().find(|entry| entry.is_default).expect(case);
    let finished = dry_run(fixture);
    let plan = finished.last_record();
    let case = format!("{}\nbootctl boots {}; {case}", finished.log, default.path);
    assert_eq!(plan["cmdline"], default.options, "{case}");
    assert_eq!(plan["kernel"], default.kernel, "{case}");
    if plan["source"] == "bls" {
        assert_eq!(plan["initrds"], serde_json::json!(default.initrds), "{case}");
    }
    default
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn generated_menus_have_bootctls_default_before_and_after_bootargs() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    let bootctl = Bootctl::new(&fixture).unwrap();
    Firmware::Uefi.pretend(&fixture);
    fixture.put("base/EFI/BOOT/BOOTX64.EFI", std::fs::read(bootctl.loader().unwrap()).unwrap());
    fixture.put("base/kernel", "kernel");
    fixture.put("base/initrd", "initrd");
    fixture.sh("truncate -s 4M blank; sgdisk -n 1:1M:+1M -t 1:ef00 -n 2:2M:+960K -t 2:ea00 blank
        mkfs.fat --offset 2048 blank 1024; mkfs.fat --offset 4096 blank 960");
    for seed in 0..48 {
        fixture.sh(&format!(
            "rm -rf {ESP} {XBOOTLDR}; cp -r base {ESP}; mkdir {XBOOTLDR}; cp base/[ki]* {XBOOTLDR}"
        ));
        let case = format!("seed {seed}:\n{}", generate(&fixture, &mut Rng::with_seed(seed)));
        fixture.sh(&format!(
            "cp blank disk; mcopy -s -i disk@@1M {ESP}/* ::; mcopy -s -i disk@@2M {XBOOTLDR}/* ::"
        ));
        let before = assert_kexec_agrees(&fixture, &bootctl, &case);
        if seed % 6 == 0 {
            fixture
                .action("bootargs")
                .set("DEST_DISK", "disk")
                .set("CMD_LINE_APPEND", EXTRA)
                .succeeds();
            // bootctl reads directories, so the edited files are copied back out.
            fixture.sh(&format!(
                "mcopy -sno -i disk@@1M '::*' {ESP}; mcopy -sno -i disk@@2M '::*' {XBOOTLDR}"
            ));
            let after = assert_kexec_agrees(&fixture, &bootctl, &case);
            assert_eq!(after.options, format!("{} {EXTRA}", before.options), "{case}");
        }
    }
}
