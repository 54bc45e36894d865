//! Volumes and arrays that the real lvm and mdadm make, in a virtual machine.

use std::collections::BTreeMap;
use std::fs::File;

use fastrand::Rng;
use tinplate_disk::table::Table;
use tinplate_disk::{Window, md};
use tinplate_rig::{Contents, Finished, LoopDevice, needs, paths};
use tinplate_vm::debian::{SUITE, Sysroot};
use tinplate_vm::{Initramfs, Installer};

use crate::fixture::Fixture;
use crate::lvm::Lvm;
use crate::random::{chosen_seed, pick};
use crate::workflow::{Step, template, write_hardware, write_image_archive};
use crate::{checkout, run_in_vm};

const MODULES: &str = "dm_mod dm_snapshot dm_thin_pool dm_cache dm_cache_smq dm_raid \
                       linear raid0 raid1 raid10 raid456";

/// The container has none of lvm's helpers, and udev has none of its rules.
const LVM_CONF: &str = r#"
activation { udev_sync = 0 udev_rules = 0 monitoring = 0 }
allocation { wipe_signatures_when_zeroing_new_lvs = 0 }
backup { backup = 0 archive = 0 }
devices { obtain_device_list_from_udev = 0 hints = "none" }
global { thin_check_executable = "" cache_check_executable = "" }
"#;

/// Runs `script` in a machine that has the files `disks`. Its container has lvm, mdadm, btrfs, some
/// actions and what is in the directory `root`.
pub fn run_script(fixture: &Fixture, script: &str, disks: &[&str]) -> Finished {
    let kernel = Installer::prepare().unwrap().packages;
    let mut modules = Initramfs::new(&kernel, "").unwrap();
    modules.modules(&MODULES.split_whitespace().collect::<Vec<_>>()).unwrap();
    modules.write(&fixture.path("modules.cpio")).unwrap();
    let packages = ["btrfs-progs", "busybox-static", "dmsetup", "lvm2", "mdadm", "strace"];
    let packages = Sysroot::of("volume-tools", SUITE, &packages).unwrap();
    let mut programs = Initramfs::new(&packages, "").unwrap();
    for name in ["btrfs", "dmsetup", "lvm", "mdadm", "strace"] {
        programs.program(name).unwrap();
    }
    programs.write(&fixture.path("programs.cpio")).unwrap();

    fixture.put("root/script", [include_str!("volume_functions.sh"), script].concat());
    fixture.put("root/etc/lvm/lvm.conf", LVM_CONF);
    let dist = paths::tested();
    fixture.sh(&format!(
        "mkdir -p root/{{mnt,run/lock,run/mdadm}}; cp {dist:?}/{{bootargs,kexec,writefile}} root
         bsdtar -xf modules.cpio -C root; bsdtar -xf programs.cpio -C root
         tar -cf layer.tar -C root ."
    ));
    write_image_archive(fixture, "tools.tar", &["tools:latest"], &["/bin/sh", "-e", "/script"]);
    write_hardware(fixture, &["/dev/vda", "/dev/vdb", "/dev/vdc", "/dev/vdd"][..disks.len()], "");
    let disks: String = disks.iter().map(|name| format!(" --disk {name}")).collect();
    let options = format!("--hardware hardware.json --load tools.tar{disks}");
    run_in_vm::run(fixture, &template(&[Step::new("tools", "timeout: 1800")]), &options)
}

/// Makes the disks `a` to `d`, and in `root` what the script copies into volumes and arrays.
fn make_disks(fixture: &Fixture) {
    fixture.put("files/vmlinuz", "kernel");
    let script = "mkdir root; truncate -s 128M a b; truncate -s 32M c d; truncate -s 28M array
        sgdisk -n 1:1M:+1M -n 2:2M:+70M -n 3:72M:+40M a
        for disk in c d array; do sgdisk -n 1:1M:+24M $disk; done; head -c 1M array >root/table
        for name in plain split; do mke2fs -q -t ext4 -L $name -d files root/$name 8M; done
        truncate -s 20M luks; printf secret >key
        cryptsetup -q luksFormat --disable-locks --pbkdf pbkdf2 --pbkdf-force-iterations 1000 luks key
        head -c 1M luks >root/luks";
    let cryptsetup: Contents = &[("cryptsetup-bin", &["cryptsetup"])];
    let tools = fixture.tools.clone().with("luks-tools", SUITE, cryptsetup).unwrap();
    tools.run(&fixture.path(""), script).unwrap();
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn logical_volumes_are_written_on_the_named_disk_and_nothing_stays_mapped() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    make_disks(fixture);
    let script = checkout::read("tests/long/volumes.sh");
    let finished = run_script(fixture, &script, &["a", "b", "c", "d"]);
    finished.assert_succeeded();
    finished.assert_logged(&["kills passed", "clone passed", "refusals passed", "arrays passed"]);

    // Only a machine with device-mapper can make thin, cached and RAID volumes to compare.
    let disks = ["a", "b"].map(|name| LoopDevice::attach(fixture, name, 512).unwrap());
    let [a, b] = disks.each_ref().map(|disk| &disk.path);
    fixture.sh(&format!("partx --update {a}; partx --update {b}"));
    let lvm = Lvm::on(fixture, &[&format!("{a}p2"), &format!("{a}p3"), &format!("{b}p2")]);
    let group = lvm.assert_read_alike("the machine's group");
    assert!(group.volumes.iter().any(|volume| volume.name == "pool_tdata"));
}

const ARRAY_COUNT: usize = 16;
const MEMBERS_PER_ARRAY: usize = 2;

/// Makes the disk `members`, with partitions of odd sizes, and gives a script that makes arrays of
/// them. That writes what `mdadm --examine` says of each partition to the second disk.
fn plan_arrays(fixture: &Fixture, random: &mut Rng) -> String {
    let mut partitions = String::new();
    for number in 1..=ARRAY_COUNT * MEMBERS_PER_ARRAY {
        partitions += &format!(" -n {number}:0:+{}", random.u32(12_000..16_000));
    }
    fixture.sh(&format!(
        "truncate -s 300M members; truncate -s 1M report; sgdisk{partitions} members"
    ));

    let mut script =
        "export MDADM_NO_UDEV=1; modprobe -a linear raid0 raid1 raid10 raid456\n".to_owned();
    for index in 0..ARRAY_COUNT {
        let version = ["0.90", "1.0", "1.1", "1.2"][index % 4];
        let level = pick(random, &["linear", "0", "1", "5", "10"]);
        let mut options = format!("--metadata {version} --level {level} --raid-devices 2");
        if version != "0.90" {
            options += &format!(" --homehost host --name array{index}");
        }
        if matches!(version, "1.1" | "1.2") && random.bool() {
            options += &format!(" --data-offset {}K", 4 * random.u32(64..512));
        }
        let first = index * MEMBERS_PER_ARRAY + 1;
        let members = format!("/dev/vda{first} /dev/vda{}", first + 1);
        script +=
            &format!("mdadm --create /dev/md{index} --run --assume-clean {options} {members}\n");
        script += &format!("mdadm --examine {members} >>/report\n");
    }
    script + "dd if=/report of=/dev/vdb conv=fsync; sync\n"
}

/// The fields that `mdadm --examine` has printed for each device, in order.
fn parse_report(report: &str) -> Vec<BTreeMap<&str, &str>> {
    let mut devices = Vec::new();
    for section in report.split("Magic : ").skip(1) {
        let fields = section.lines().filter_map(|line| line.split_once(" : "));
        // A remark or a unit may follow the value.
        let first_words = fields.map(|(key, value)| (key.trim(), value.split(' ').next().unwrap()));
        devices.push(first_words.collect());
    }
    devices
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn generated_arrays_are_read_as_mdadm_reads_them() {
    let fixture = &Fixture::new();
    let script = plan_arrays(fixture, &mut Rng::with_seed(chosen_seed().unwrap_or(1)));
    run_script(fixture, &script, &["members", "report"]).assert_succeeded();

    let report = fixture.text("report");
    let examined = parse_report(&report);
    let disk = File::open(fixture.path("members")).unwrap();
    let partitions = Table::read(&disk).unwrap().unwrap().partitions;
    assert_eq!(examined.len(), ARRAY_COUNT * MEMBERS_PER_ARRAY);
    for (partition, fields) in partitions.into_iter().zip(examined) {
        let ours = md::Superblock::read(&mut Window::on(&disk, partition.range)).unwrap().unwrap();
        let case = format!("{ours:?} against {fields:?}");
        let level = if ours.level == -1 { "linear".into() } else { format!("raid{}", ours.level) };
        assert!(fields["Version"].starts_with(&ours.version.to_string()), "{case}");
        assert_eq!(fields["Raid Level"], level, "{case}");
        assert_eq!(fields["Raid Devices"], ours.raid_disks.to_string(), "{case}");

        let number = |key| fields.get(key).map_or(0, |value| value.parse::<u64>().unwrap());
        if ours.version == md::Version::V0_90 {
            assert_eq!(fields["UUID"], ours.uuid.to_string(), "{case}");
            // This version records only what the array uses, in KiB.
            assert!(number("Used Dev Size") << 10 <= ours.data.end, "{case}");
            continue;
        }
        let data_start = number("Data Offset") * 512;
        assert_eq!(fields["Array UUID"], ours.uuid.to_string(), "{case}");
        assert_eq!(fields["Name"], ours.name, "{case}");
        assert_eq!(number("Super Offset") * 512, ours.offset, "{case}");
        assert_eq!(data_start..data_start + number("Avail Dev Size") * 512, ours.data, "{case}");
    }
}
