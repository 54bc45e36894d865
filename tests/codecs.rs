//! Files from the real compressors and archivers.

use tinplate_rig::Nginx;

use crate::fixture::Fixture;
use crate::process::finish;

const CODECS: [&str; 5] = ["gzip", "zstd", "xz", "bzip2", "lz4"];

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_format_is_found_by_content_whatever_the_file_extension() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    fixture.sh("zstd -q raw -o a.zst; cp a.zst a.zs; cp a.zst a; cp a.zst a.gz");
    let nginx = Nginx::start(fixture, "").unwrap();
    for name in ["a.zst", "a.zs", "a", "a.gz"] {
        fixture.image2disk(nginx.url(name)).set("COMPRESSED", "true").succeeds();
        fixture.assert_written(name);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_member_of_a_concatenated_file_is_decoded() {
    let fixture = &Fixture::new();
    fixture.make_image(6);
    for codec in CODECS.iter().chain(&["lz4 -l"]) {
        // Three members, of which the second is empty.
        fixture.sh(&format!("(head -c 3000001 raw | {codec}; {codec} </dev/null; tail -c +3000002 raw | {codec}) >file"));
        fixture.image2disk("file").succeeds();
        fixture.assert_written(codec);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_compressor_and_mode_is_decoded() {
    let fixture = &Fixture::new();
    fixture.make_image(20);
    for compress in [
        "gzip -1",
        "pigz --independent",
        "igzip -c",
        "zstd -19 -T2",
        "zstd --no-check --fast=3",
        "pzstd -1 -p2 -c",
        "xz -0 --check=sha256",
        "xz --x86 --lzma2=preset=1 --check=none",
        "xz -0; head -c 8 /dev/zero",
        "bzip2 -1",
        "lbzip2",
        "pbzip2 -c",
        "pbzip2 -1 -b1 -c",
        "lz4 -l",
        "lz4 -9 -BD -B4 -BX",
        "lz4 -c --content-size --no-frame-crc raw",
        "xz -0 | gzip -1",
    ] {
        fixture.sh(&format!("({compress}) <raw >file"));
        fixture.image2disk("file").succeeds();
        fixture.assert_written(compress);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_cut_or_damaged_file_never_succeeds() {
    let fixture = &Fixture::new();
    fixture.make_image(6);
    let mut random = fastrand::Rng::with_seed(7);
    for codec in [
        "gzip",
        "zstd",
        "xz -0 -T2 --block-size=1M",
        "bzip2 -1",
        "lz4 -B4",
        "tar -cS raw -b1 | gzip",
    ] {
        fixture.sh(&format!("({codec}) <raw >file"));
        let file = fixture.get("file");
        // The cuts fall in the trailer, in the header and somewhere between.
        let near_the_end = [1, 4, 8, 12].map(|short| file.len() - short);
        for len in near_the_end.into_iter().chain([12, random.usize(13..file.len())]) {
            fixture.put("cut", &file[..len]);
            fixture.image2disk("cut").fails_with(&["truncated"]);
            fixture.assert_not_bootable(codec);
        }
        let mut damaged = file.clone();
        damaged[random.usize(file.len() / 3..file.len() / 2)] ^= 0x55;
        fixture.put("damaged", damaged);
        fixture.image2disk("damaged").fails_with(&["damaged"]);
        fixture.assert_not_bootable(codec);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_long_zstd_window_is_decoded_or_refused_for_the_memory_that_it_needs() {
    let fixture = &Fixture::new();
    fixture.make_image(1);
    // From a pipe, zstd cannot shrink the window to the size of its input.
    fixture.sh("cat raw | zstd --long=29 >29.zst; cat raw | zstd --long=31 >31.zst");
    fixture.image2disk("29.zst").succeeds();
    fixture.assert_written("--long=29");
    // Whether a window of 2 GiB fits depends on this machine.
    let finished = finish(fixture.image2disk("31.zst"));
    match finished.code {
        Some(0) => fixture.assert_written("--long=31"),
        _ => finished.assert_failed_with(&["needs 2.0 GiB of memory"]),
    }
}

/// Only a file with several blocks can be decoded in parallel, so the two take different paths.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn xz_is_decoded_whether_it_has_one_block_or_many() {
    let fixture = &Fixture::new();
    fixture.make_image(24);
    for (options, blocks) in [("-T1", "1"), ("-T2 --block-size=2M", "12")] {
        let listed = fixture.sh(&format!(
            "xz -1 {options} <raw >a.xz; xz --robot -l a.xz | awk '/^file/ {{print $3}}'"
        ));
        assert_eq!(listed, blocks);
        fixture.image2disk("a.xz").succeeds();
        fixture.assert_written(options);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_tar_gives_its_one_image() {
    let fixture = &Fixture::new();
    fixture.make_image(20);
    fixture.sh(
        "mkdir d; cp --sparse=always raw d/disk.raw; echo hi >README; echo 00 >d/disk.raw.sha256",
    );
    fixture.sh("qemu-img convert -c -O qcow2 raw disk.qcow2; zstd -q raw -o disk.img.zst");
    // Files that come beside an image, and must not be taken for it.
    fixture.sh("gzip <raw >disk.gz; head -c 440 raw >mbr.bin; ln -s raw latest");
    for pack in [
        "tar -c README d",
        "tar -c --format=v7 raw",
        "tar -cS --format=oldgnu d README | gzip",
        "bsdtar -cf - d",
        "tar -cS --format=posix d",
        "tar -cS --format=posix --sparse-version=0.0 d",
        "tar -cS --format=posix --sparse-version=0.1 d",
        "tar -c disk.qcow2 | xz -0",
        "tar -c disk.img.zst",
        "tar -c mbr.bin disk.gz",
        "tar -c latest raw mbr.bin",
    ] {
        fixture.sh(&format!("{pack} >file"));
        fixture.image2disk("file").succeeds();
        fixture.assert_written(pack);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_tar_without_exactly_one_whole_image_fails() {
    let fixture = &Fixture::new();
    fixture.make_image(4);
    fixture.sh("cp raw b.img; echo hi >README; mkdir -p root/usr/bin; ln -s usr/bin root/bin");
    for (pack, cause, is_found_before_writing) in [
        ("tar -c README", "no disk image among [README]", true),
        ("tar -c root", "archive2disk", true),
        ("tar -c raw b.img", "several images, raw and b.img", false),
        ("truncate -s 8796093022209 holes; tar -cS holes", "no disk image among [holes]", true),
        ("tar -c raw; tar -c b.img", "several images", false),
        ("tar -cf whole raw; head -c 3146240 whole", "truncated", false),
    ] {
        fixture.sh(&format!("({pack}) >file"));
        fixture.image2disk("file").fails_with(&[cause]);
        if is_found_before_writing {
            fixture.assert_untouched();
        } else {
            fixture.assert_not_bootable(pack);
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn other_formats_are_refused_by_name_with_the_command_that_converts_them() {
    let fixture = &Fixture::new();
    fixture.make_image(2);
    for (make, name, command) in [
        ("qemu-img convert -O vmdk raw file", "vmdk", "qemu-img convert"),
        (
            "qemu-img convert -O vmdk -o subformat=streamOptimized raw a; gzip <a >file",
            "vmdk",
            "qemu-img convert",
        ),
        ("qemu-img convert -O vhdx raw file", "vhdx", "qemu-img convert"),
        ("qemu-img convert -O vpc raw file", "vhd", "qemu-img convert"),
        ("qemu-img convert -O vdi raw file", "vdi", "qemu-img convert"),
        ("bsdtar --format zip -cf file raw", "zip", "unzip"),
        ("xz --format=lzma <raw >file", "lzma", "xz -d"),
    ] {
        fixture.sh(make);
        fixture.image2disk("file").fails_with(&[&format!("the {name} format"), command]);
        fixture.assert_untouched();
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_packed_file_with_a_damaged_magic_number_is_not_taken_for_a_raw_image() {
    let fixture = &Fixture::new();
    fixture.sh("truncate -s 3M raw; sgdisk -n 1:0:0 raw; truncate -s 8M disk");
    let untouched = fixture.get("disk");
    let refused = |action: &str, name: &str, setting: Option<(&str, &str)>, cause: &str| {
        let mut run = fixture.action(action).set("IMG_URL", name).set("DEST_DISK", "disk");
        if let Some((variable, value)) = setting {
            run = run.set(variable, value);
        }
        run.fails_with(&[cause, "damaged"]);
        assert!(fixture.get("disk") == untouched, "{name} was written");
    };
    let mut random = fastrand::Rng::with_seed(3);
    for (ending, pack) in [
        ("gz", "gzip <raw >file"),
        ("zst", "zstd <raw >file"),
        ("zst", "pzstd -c <raw >file"),
        ("xz", "xz -0 <raw >file"),
        ("bz2", "bzip2 <raw >file"),
        ("lz4", "lz4 <raw >file"),
        ("tar", "tar -cf file raw"),
        ("qcow2", "qemu-img convert -O qcow2 raw file"),
    ] {
        fixture.sh(pack);
        let mut damaged = fixture.get("file");
        // The second byte is part of every magic number. In a tar, the header's checksum covers it.
        damaged[1] ^= 1 << random.u8(..8);
        let name = format!("disk.raw.{ending}");
        fixture.put(&name, &damaged);
        fixture.put("unnamed", &damaged);
        let cause = format!("the .{ending} in its name");
        refused("image2disk", &name, None, &cause);
        refused("image2disk", "unnamed", Some(("COMPRESSED", "true")), "COMPRESSED=true");
        refused("qemuimg2disk", "unnamed", Some(("EXTRA_ARGS", "-f qcow2")), "-f qcow2");
        // The same inside a layer that is sound.
        fixture.sh(&format!("gzip -1 <{name} >{name}.gz"));
        refused("image2disk", &format!("{name}.gz"), None, &cause);
    }
    fixture.sh("truncate -s 32K disk.raw.xz; tar -cf outer disk.raw.xz");
    refused("image2disk", "outer", None, "the .xz in its name");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_raw_disk_or_filesystem_is_written_whatever_it_is_called() {
    let fixture = &Fixture::new();
    for make in ["sgdisk -n 1:0:0 raw", "echo , | sfdisk raw", "mke2fs -q raw", "mkfs.fat raw"] {
        fixture.sh(&format!("rm -f raw; truncate -s 3M raw; {make}; cp raw disk.raw.gz"));
        fixture
            .image2disk("disk.raw.gz")
            .set("COMPRESSED", "true")
            .set("FIX_GPT", "false")
            .succeeds();
        fixture.assert_written(make);
    }
}
