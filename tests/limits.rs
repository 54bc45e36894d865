//! The stated limits, from just inside and just outside, with the built programs under a memory
//! cap.
//!
//! Each run must succeed, or fail with a line that names the cause. With `--nocapture` each prints
//! its peak resident memory.

use tinplate_disk::lvm;
use tinplate_rig::data::MIB;
use tinplate_rig::{Finished, paths};

use crate::fixture::Fixture;

/// Runs `command`, which is settings and then one of our programs, with `mib` MiB to allocate. It
/// gets one core, since decoders start a thread with its own memory for each.
fn capped(fixture: &Fixture, mib: usize, command: &str) -> Finished {
    let actions = paths::tested();
    let programs = paths::debug_directory().unwrap();
    // The core is the first that this process may use. `ulimit -d` and `time` count in KiB.
    let script = format!(
        "core=$(awk -F '[-,\t]' '/^Cpus_allowed_list/ {{ print $2 }}' /proc/self/status)
        ulimit -c 0 -d {}; taskset -c $core time -q -o peak -f %M env -i PATH={actions:?}:{programs:?} {command}",
        mib << 10
    );
    let finished = Finished::from(fixture.shell(&script).output());
    let peak_kib: usize = fixture.text("peak").trim().parse().unwrap();
    println!("{:4} MiB of {mib:4}: {command}", peak_kib >> 10);
    finished
}

/// Asserts success, or for `Err` a failure that gives this cause.
#[track_caller]
fn assert_ends(finished: &Finished, expected: Result<(), &str>) {
    match expected {
        Ok(()) => finished.assert_succeeded(),
        Err(cause) => finished.assert_failed_with(&[cause]),
    }
}

/// Has talos-apply read a machine config that goes on with `rest`.
fn read_config(fixture: &Fixture, mib: usize, rest: &str) -> Finished {
    fixture.put("config", [CONFIG, rest].concat());
    capped(fixture, mib, "MACHINE_CONFIG=config OUTPUT=out talos-apply")
}

/// The start of a machine config, up to the place of a value.
const CONFIG: &str = "version: v1alpha1\nmachine: {type: worker}\nmore: ";

/// Has image2disk write the file `file` to a sparse disk of `disk_size`.
fn write_image(fixture: &Fixture, mib: usize, disk_size: &str) -> Finished {
    fixture.sh(&format!("rm -f disk; truncate -s {disk_size} disk"));
    capped(fixture, mib, "IMG_URL=file DEST_DISK=disk image2disk")
}

/// Has kexec plan a boot from a FAT filesystem that holds `content` at `path`, and the kernel `/k`.
fn plan_boot(fixture: &Fixture, mib: usize, path: &str, content: impl AsRef<[u8]>) -> Finished {
    fixture.sh("rm -rf files fat");
    fixture.put(&format!("files/{path}"), content);
    fixture.sh("[ -e k ] || echo kernel >k; mkfs.fat -C fat 32768; mcopy -s -i fat k files/* ::");
    capped(fixture, mib, "DRY_RUN=true BLOCK_DEVICE=fat kexec")
}

/// A GRUB menu that boots the kernel of [`plan_boot`].
const MENU: &str = "menuentry a { linux /k root=a }\n";

/// A PE file whose sections have these names and lengths, and all start at its last 64 KiB.
fn pe(sections: &[(&str, u32)]) -> Vec<u8> {
    // The DOS header points to the PE signature at byte 64, which the number of sections follows.
    let mut file = [b"MZ", &[0; 58][..], b"\x40\0\0\0PE\0\0\0\0"].concat();
    file.extend((sections.len() as u16).to_le_bytes());
    // The optional header has 0x70 bytes, and the magic number of PE32+.
    file.extend([&[0; 12][..], b"\x70\0\0\0\x0b\x02", &[0; 110]].concat());
    for (name, len) in sections {
        file.extend(format!("{name:\0<8}").bytes());
        // The length in memory, the address, the length in the file, and the offset.
        file.extend([*len, 0, *len, 64 << 10, 0, 0, 0, 0].map(u32::to_le_bytes).concat());
    }
    file.resize(128 << 10, b'a');
    file
}

/// Otherwise the tests below would show nothing.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_memory_cap_stops_a_program_that_needs_more() {
    let fixture = &Fixture::new();
    let text = "a".repeat(15 * MIB);
    assert_ends(&read_config(fixture, 128, &text), Ok(()));
    let starved = read_config(fixture, 24, &text);
    assert!(starved.code != Some(0) && starved.log.contains("memory"), "{}", starved.log);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn documents_are_read_up_to_their_limits() {
    let fixture = &Fixture::new();
    // How long a value can be in a document of 16 MiB.
    let room = 16 * MIB - CONFIG.len();
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let aliases = |count| format!("[&a {}{}]", "a".repeat(MIB), ", *a".repeat(count));
    // A level of the "billion laughs": nine aliases of the level below.
    let level = |n| format!(", &a{n} [{}]", format!("*a{}, ", n - 1).repeat(9));
    for (rest, expected) in [
        ("a".repeat(room), Ok(())),
        ("a".repeat(room + 1), Err("16 MiB")),
        // The document itself is the first level.
        (nested(127), Ok(())),
        (nested(128), Err("128 levels")),
        ("[".repeat(room), Err("128 levels")),
        (aliases(62), Ok(())),
        (aliases(63), Err("aliases expand")),
        (format!("[&a0 a{}]", (1..30).map(level).collect::<String>()), Err("aliases expand")),
        (format!("[{}]", "a,".repeat(1_000_000)), Ok(())),
        (format!("[{}]", "a,".repeat(room / 2 - 1)), Err("too many keys and values")),
        ("\n---".repeat(room / 4), Err("too many keys and values")),
    ] {
        assert_ends(&read_config(fixture, 320, &rest), expected);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn templates_are_rendered_up_to_their_limits() {
    let fixture = &Fixture::new();
    let nested = |depth| format!("{{{{ {}1{} }}}}", "(".repeat(depth), ")".repeat(depth));
    let large = "{{ $a := repeat 16000000 \"a\" }}";
    for (text, expected) in [
        (nested(128), Ok(())),
        (nested(129), Err("128 deep")),
        ("{{ repeat 16777184 `a` | len }}".into(), Ok(())),
        ("{{ repeat 16777185 `a` | len }}".into(), Err("16 MiB")),
        ("{{ range 2000000 }}{{ end }}".into(), Ok(())),
        ("{{ range 2100000 }}{{ end }}".into(), Err("millions of steps")),
        ("{{ repeat 262000 `a` }}".into(), Ok(())),
        ("{{ repeat 262144 `a` }}".into(), Err("256 KiB")),
        (large.repeat(17), Err("millions of steps")),
        (format!("{large}{{{{ print {} }}}}", "$a ".repeat(15)), Err("16 MiB")),
        ("{{ repeat 8000000 `0,` | printf `[%s0]` | fromJson | len }}".into(), Err("1 MiB")),
        ("{{ repeat 8000000 `a-` | snakecase }}".into(), Err("1 MiB")),
        ("{{ repeat 8000000 `a/` | clean }}".into(), Err("1 MiB")),
        (
            "{{ printf `[&a [%s], %s]` (repeat 500 `{a: b},`) (repeat 600 `*a,`) | fromYaml }}"
                .into(),
            Err("16 MiB"),
        ),
        ("{{ regexMatch `(?:a{1000}){100}` `a` }}".into(), Err("too large")),
        ("{{ regexFindAll `` (repeat 16000000 `a`) -1 }}".into(), Err("16 MiB")),
        ("{{ regexReplaceAll (repeat 5000 `(a?)`) `a` `$1` }}".into(), Err("100 groups")),
    ] {
        let actions = "tasks: [{name: a, worker: a, actions: [{name: a, image: a}]}]";
        fixture.put("template", format!("name: a\nglobal_timeout: 1\n{actions}\n# {text}"));
        assert_ends(&capped(fixture, 384, "tinplate render template"), expected);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_file_of_templates_is_split_up_to_its_limits() {
    let fixture = &Fixture::new();
    for (text, cause) in [
        ("\n".repeat(1_000_000), "256 KiB"),
        ("\n".repeat(16 * MIB), "a million lines"),
        ("---\n".repeat(100_000), "256 KiB"),
        ("---\n".repeat(4 * MIB), "100,000 documents"),
    ] {
        fixture.put("template", text);
        assert_ends(&capped(fixture, 384, "tinplate render template"), Err(cause));
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_image_of_eight_times_the_cap_is_written() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    // A command that prints a file 128 times, which makes 512 MiB of the image.
    let repeated = |name| format!("cat {}", format!("{name} ").repeat(128));
    for packer in ["gzip -1", "zstd", "xz -0", "bzip2", "lz4", "qemu-img"] {
        fixture.sh(&match packer {
            "qemu-img" => format!("{} | dd of=whole bs=64K conv=sparse; qemu-img convert -c -o compression_type=zstd -O qcow2 whole file", repeated("raw")),
            _ => format!("{packer} <raw >part; {} >file", repeated("part")),
        });
        assert_ends(&write_image(fixture, 64, "512M"), Ok(()));
        fixture.sh(&format!("{} | cmp - disk", repeated("raw")));
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_window_that_does_not_fit_is_refused() {
    let fixture = &Fixture::new();
    fixture.make_image(2);
    for (packer, expected) in [
        ("xz -T1 --lzma2=preset=0,dict=64MiB", Ok(())),
        ("xz -T1 --lzma2=preset=0,dict=128MiB", Err("xz dictionary does not fit")),
        ("zstd --long=26", Ok(())),
        ("zstd --long=27", Err("memory")),
        // An empty frame that declares a window of over 2 GiB.
        (r"printf '\x28\xb5\x2f\xfd\0\xa9\x01\0\0'", Err("zstd window needs 2.")),
    ] {
        fixture.sh(&format!("{packer} <raw >file"));
        assert_ends(&write_image(fixture, 128, "8M"), expected);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_qcow2_that_declares_huge_sizes_is_refused_within_the_cap() {
    let fixture = &Fixture::new();
    for (options, disk_size, expected) in [
        ("cluster_size=512 file 8G", "8G", Ok(())),
        ("cluster_size=512 file 8193M", "9G", Err("clusters are too small")),
        ("cluster_size=2M file 1P", "8G", Err("too large")),
    ] {
        fixture.sh(&format!("qemu-img create -f qcow2 -o {options}"));
        assert_ends(&write_image(fixture, 64, disk_size), expected);
    }
    // The largest table that there can be, with every other part stored beyond the file's end.
    fixture.sh("qemu-img create -f qcow2 -o cluster_size=2M,extended_l2=on file 256G");
    let mut file = fixture.get("file");
    let l1_offset = usize::from_be_bytes(file[40..48].try_into().unwrap());
    // The first L1 entry points to an L2 table in the next cluster.
    let l2_offset = l1_offset + 2 * MIB;
    file.resize(l2_offset, 0);
    file[l1_offset..][..8].copy_from_slice(&l2_offset.to_be_bytes());
    // An extended L2 entry is the cluster's offset and a bitmap of its allocated subclusters.
    let l2_entry = [1 << 30, 0x5555_5555].map(u64::to_be_bytes).concat();
    file.extend(l2_entry.repeat(2 * MIB / l2_entry.len()));
    fixture.put("file", file);
    assert_ends(&write_image(fixture, 320, "256G"), Err("truncated"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn grub_scripts_are_run_up_to_their_limits() {
    let fixture = &Fixture::new();
    let nested = |depth| "if true; then ".repeat(depth) + &"fi;".repeat(depth);
    for (script, expected) in [
        (nested(127), Ok(())),
        (nested(128), Err("more than 128 deep")),
        (format!("function unused {{ {} }}", "a ".repeat(MIB - 1000)), Ok(())),
        ("a ".repeat(MIB), Err("too large")),
        ("a ".repeat(8 * MIB), Err("16 MiB")),
        ("while true; do a=\"$a$a b\"; c $a; done".into(), Err("does not end")),
        ("while true; do menuentry; done".into(), Err("does not end")),
    ] {
        assert_ends(&plan_boot(fixture, 320, "grub/grub.cfg", format!("{MENU}{script}")), expected);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_kernel_image_that_declares_huge_sizes_is_refused_within_the_cap() {
    let fixture = &Fixture::new();
    let with_profiles = |count| {
        [vec![(".linux", 9), (".cmdline", 64 << 10)], vec![(".profile", 0); count]].concat()
    };
    for (sections, expected) in [
        (with_profiles(256), Ok(())),
        (with_profiles(257), Err("256 profiles")),
        (vec![(".linux", u32::MAX)], Err("truncated")),
        (vec![(".linux", 9), (".initrd", u32::MAX)], Err("truncated")),
    ] {
        assert_ends(&plan_boot(fixture, 64, "EFI/Linux/a.efi", pe(&sections)), expected);
    }
    fixture.sh("head -c 1G /dev/zero | zstd -1 >k");
    assert_ends(&plan_boot(fixture, 64, "grub/grub.cfg", MENU), Err("out of memory"));
}

/// A physical volume whose metadata area holds `text`, and states that it is `stated_len` long.
fn physical_volume(text: &str, stated_len: u64) -> Vec<u8> {
    const AREA_AT: u64 = 1024;
    const AREA_LEN: u64 = 1 << 40;
    let numbers =
        |numbers: &[u64]| numbers.iter().flat_map(|n| n.to_le_bytes()).collect::<Vec<_>>();
    let with_checksum = |mut bytes: Vec<u8>, len| {
        bytes.resize(len, 0);
        [&lvm::checksum(&bytes).to_le_bytes(), &bytes[..]].concat()
    };
    // The ID is followed by the device's size, no data area, and one metadata area.
    let areas = numbers(&[0, 0, 0, AREA_AT, AREA_LEN]);
    let label = [&b"\x20\0\0\0LVM2 001"[..], &[b'p'; 32], &areas].concat();
    let text_checksum = lvm::checksum(text.as_bytes()).into();
    let location = numbers(&[AREA_AT, AREA_LEN, 512, stated_len, text_checksum]);
    let header = [&b" LVM2 x[5A%r0N*>\x01\0\0\0"[..], &location].concat();

    let mut device = vec![0; 512];
    device.extend(b"LABELONE\x01\0\0\0\0\0\0\0");
    device.extend(with_checksum(label, 492));
    device.extend(with_checksum(header, 508));
    device.extend(text.as_bytes());
    device
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn absurd_lvm_and_md_metadata_is_refused_within_the_cap() {
    let fixture = &Fixture::new();
    let refusal = |device: Vec<u8>, cause| {
        fixture.put("disk", device);
        let finished =
            capped(fixture, 128, "DEST_DISK=disk PARTITION=vg/lv DEST_PATH=/a writefile");
        assert_ends(&finished, Err(cause));
    };
    let id = format!("id=\"{}\"", "a".repeat(32));
    let volume = |name: String| {
        format!(
            "{name}{{{id} segment_count=1 flags=[VISIBLE] s{{start_extent=0 extent_count=1 type=zero}}}}"
        )
    };
    let group_of = |count| {
        let others: String = (1..count).map(|index| volume(format!("v{index}"))).collect();
        let wanted = volume("lv".into());
        format!("vg{{{id} seqno=1 extent_size=8 logical_volumes{{{others}{wanted}}}}}")
    };
    for (text, cause) in [
        (group_of(10_000), "a zero volume"),
        (group_of(10_001), "more than 10000 volumes"),
        (group_of(50_000), "more than 10000 volumes"),
        (" ".repeat(8 * MIB), "no volume group"),
        (" ".repeat(8 * MIB + 1), "longer than 8 MiB"),
        ("a{".repeat(4 * MIB), "more than 16 deep"),
        ("a{}".repeat(2 * MIB), "too many keys and values"),
        ("a{b=[c]}".repeat(MIB), "too many keys and values"),
        (format!("a=[{}]", "1,".repeat(3 * MIB)), "too many keys and values"),
    ] {
        refusal(physical_volume(&text, text.len() as u64), cause);
    }
    refusal(physical_volume("", u64::MAX), "longer than 8 MiB");

    // A superblock of md 1.1 in which every count and size is as large as can be.
    let mut member = vec![0xff; MIB];
    member[..8].copy_from_slice(b"\xfc\x4e\x2b\xa9\x01\0\0\0");
    member[144..152].fill(0);
    refusal(member, "array that is not running");
}
