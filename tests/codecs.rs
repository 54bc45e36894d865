//! Files from the real compressors and archivers.

use tinplate_rig::Nginx;

use crate::bench::Bench;

const CODECS: [&str; 5] = ["gzip", "zstd", "xz", "bzip2", "lz4"];

rig_tests! {
    fn case_02_the_ending_of_the_name_does_not_matter(bench) {
        bench.raw(4);
        bench.sh("zstd -q raw -o a.zst; cp a.zst a.zs; cp a.zst a; cp a.zst a.gz");
        let nginx = Nginx::start(bench, "").unwrap();
        for name in ["a.zst", "a.zs", "a", "a.gz"] {
            bench.write(nginx.url(name)).set("COMPRESSED", "true").succeeds();
            bench.assert_written(name);
        }
    }

    fn case_07_every_member_is_decoded(bench) {
        bench.raw(6);
        for codec in CODECS.iter().chain(&["lz4 -l"]) {
            bench.sh(&format!("(head -c 3000001 raw | {codec}; {codec} </dev/null; tail -c +3000002 raw | {codec}) >file"));
            bench.write("file").succeeds();
            bench.assert_written(codec);
        }
    }

    fn every_compressor_and_mode_is_decoded(bench) {
        bench.raw(20);
        for compress in [
            "gzip -1", "pigz --independent", "igzip -c", "zstd -19 -T2", "zstd --no-check --fast=3", "pzstd -1 -p2 -c",
            "xz -0 --check=sha256", "xz --x86 --lzma2=preset=1 --check=none", "xz -0; head -c 8 /dev/zero",
            "bzip2 -1", "lbzip2", "pbzip2 -c", "pbzip2 -1 -b1 -c", "lz4 -l", "lz4 -9 -BD -B4 -BX",
            "lz4 -c --content-size --no-frame-crc raw", "xz -0 | gzip -1",
        ] {
            bench.sh(&format!("({compress}) <raw >file"));
            bench.write("file").succeeds();
            bench.assert_written(compress);
        }
    }

    fn a_cut_or_damaged_file_never_succeeds(bench) {
        bench.raw(6);
        let mut random = fastrand::Rng::with_seed(7);
        for codec in ["gzip", "zstd", "xz -0 -T2 --block-size=1M", "bzip2 -1", "lz4 -B4", "tar -cS raw -b1 | gzip"] {
            bench.sh(&format!("({codec}) <raw >file"));
            let file = bench.get("file");
            let near_the_end = [1, 4, 8, 12].map(|short| file.len() - short);
            for len in near_the_end.into_iter().chain([12, random.usize(13..file.len())]) {
                bench.put("cut", &file[..len]);
                bench.write("cut").fails_with(&["truncated"]);
                bench.assert_harmless(codec);
            }
            let mut damaged = file.clone();
            damaged[random.usize(file.len() / 3..file.len() / 2)] ^= 0x55;
            bench.put("damaged", damaged);
            bench.write("damaged").fails_with(&["damaged"]);
            bench.assert_harmless(codec);
        }
    }

    fn case_08_long_zstd_windows(bench) {
        bench.raw(1);
        bench.sh("cat raw | zstd --long=29 >29.zst; cat raw | zstd --long=31 >31.zst");
        bench.write("29.zst").succeeds();
        bench.assert_written("--long=29");
        let finished = tinplate_rig::Finished::from(bench.write("31.zst").0.output());
        match finished.code {
            Some(0) => bench.assert_written("--long=31"),
            _ => finished.assert_failed_with(&["needs 2.0 GiB of memory"]),
        }
    }

    /// The benchmark has the speed.
    fn case_09_single_and_multi_block_xz(bench) {
        bench.raw(24);
        for (options, blocks) in [("-T1", "1"), ("-T2 --block-size=2M", "12")] {
            let listed = bench.sh(&format!("xz -1 {options} <raw >a.xz; xz --robot -l a.xz | awk '/^file/ {{print $3}}'"));
            assert_eq!(listed, blocks);
            bench.write("a.xz").succeeds();
            bench.assert_written(options);
        }
    }

    fn a_tar_gives_its_one_image(bench) {
        bench.raw(20);
        bench.sh("mkdir d; cp --sparse=always raw d/disk.raw; echo hi >README; echo 00 >d/disk.raw.sha256");
        bench.sh("qemu-img convert -c -O qcow2 raw disk.qcow2; zstd -q raw -o disk.img.zst");
        bench.sh("gzip <raw >disk.gz; head -c 440 raw >mbr.bin; ln -s raw latest");
        for pack in [
            "tar -c README d", "tar -c --format=v7 raw", "tar -cS --format=oldgnu d README | gzip", "bsdtar -cf - d",
            "tar -cS --format=posix d", "tar -cS --format=posix --sparse-version=0.0 d",
            "tar -cS --format=posix --sparse-version=0.1 d", "tar -c disk.qcow2 | xz -0", "tar -c disk.img.zst",
            "tar -c mbr.bin disk.gz", "tar -c latest raw mbr.bin",
        ] {
            bench.sh(&format!("{pack} >file"));
            bench.write("file").succeeds();
            bench.assert_written(pack);
        }
    }

    fn a_tar_without_exactly_one_whole_image_fails(bench) {
        bench.raw(4);
        bench.sh("cp raw b.img; echo hi >README; mkdir -p root/usr/bin; ln -s usr/bin root/bin");
        for (pack, cause, early) in [
            ("tar -c README", "no disk image among [README]", true),
            ("tar -c root", "archive2disk", true),
            ("tar -c raw b.img", "several images, raw and b.img", false),
            ("truncate -s 8796093022209 holes; tar -cS holes", "no disk image among [holes]", true),
            ("tar -c raw; tar -c b.img", "several images", false),
            ("tar -cf whole raw; head -c 3146240 whole", "truncated", false),
        ] {
            bench.sh(&format!("({pack}) >file"));
            bench.write("file").fails_with(&[cause]);
            if early { bench.assert_untouched() } else { bench.assert_harmless(pack) }
        }
    }

    fn other_formats_are_refused_by_name_with_the_command_that_converts_them(bench) {
        bench.raw(2);
        for (make, name, command) in [
            ("qemu-img convert -O vmdk raw file", "vmdk", "qemu-img convert"),
            ("qemu-img convert -O vmdk -o subformat=streamOptimized raw a; gzip <a >file", "vmdk", "qemu-img convert"),
            ("qemu-img convert -O vhdx raw file", "vhdx", "qemu-img convert"),
            ("qemu-img convert -O vpc raw file", "vhd", "qemu-img convert"),
            ("qemu-img convert -O vdi raw file", "vdi", "qemu-img convert"),
            ("bsdtar --format zip -cf file raw", "zip", "unzip"),
            ("xz --format=lzma <raw >file", "lzma", "xz -d"),
        ] {
            bench.sh(make);
            bench.write("file").fails_with(&[&format!("the {name} format"), command]);
            bench.assert_untouched();
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_packed_file_with_a_damaged_magic_number_is_not_taken_for_a_raw_image() {
    let bench = &Bench::new();
    bench.sh("truncate -s 3M raw; sgdisk -n 1:0:0 raw; truncate -s 8M disk");
    let untouched = bench.get("disk");
    let refused = |action: &str, name: &str, setting: Option<(&str, &str)>, cause: &str| {
        let run = bench.action(action).set("IMG_URL", name).set("DEST_DISK", "disk");
        let run = setting.into_iter().fold(run, |run, (name, value)| run.set(name, value));
        run.fails_with(&[cause, "damaged"]);
        assert!(bench.get("disk") == untouched, "{name} was written");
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
        bench.sh(pack);
        let mut damaged = bench.get("file");
        // Each format fixes its second byte. A tar's has a checksum.
        damaged[1] ^= 1 << random.u8(..8);
        let name = format!("disk.raw.{ending}");
        bench.put(&name, &damaged);
        bench.put("unnamed", &damaged);
        let cause = format!("the .{ending} in its name");
        refused("image2disk", &name, None, &cause);
        refused("image2disk", "unnamed", Some(("COMPRESSED", "true")), "COMPRESSED=true");
        refused("qemuimg2disk", "unnamed", Some(("EXTRA_ARGS", "-f qcow2")), "-f qcow2");
        // The same inside a layer that is sound.
        bench.sh(&format!("gzip -1 <{name} >{name}.gz"));
        refused("image2disk", &format!("{name}.gz"), None, &cause);
    }
    bench.sh("truncate -s 32K disk.raw.xz; tar -cf outer disk.raw.xz");
    refused("image2disk", "outer", None, "the .xz in its name");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_raw_disk_or_filesystem_is_written_whatever_it_is_called() {
    let bench = &Bench::new();
    for make in ["sgdisk -n 1:0:0 raw", "echo , | sfdisk raw", "mke2fs -q raw", "mkfs.fat raw"] {
        bench.sh(&format!("rm -f raw; truncate -s 3M raw; {make}; cp raw disk.raw.gz"));
        bench.write("disk.raw.gz").set("COMPRESSED", "true").set("FIX_GPT", "false").succeeds();
        bench.assert_written(make);
    }
}
