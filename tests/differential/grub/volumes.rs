//! Logical volumes and btrfs subvolumes, against `grub-emu`. Arrays need a virtual machine, and so
//! are among the long tests.

use tinplate_rig::judges::grub::{Boot, Grub};
use tinplate_rig::needs;

use super::{add_arguments, assert_added, assert_kexec_agrees};
use crate::fixture::Fixture;
use crate::kexec::disks::{LVM, entry, join_partitions, make_btrfs, put_system};
use crate::kexec::loaders::Firmware;

/// Has GRUB boot the file `disk` from `config`. kexec must agree, also after bootargs has added an
/// argument that GRUB must then pass.
#[track_caller]
fn boot_and_compare(fixture: &Fixture, grub: &Grub, config: &str, case: &str) -> Boot {
    let before = grub.boot("disk", config, "").expect(case);
    assert_kexec_agrees(fixture, &before, case);
    add_arguments(fixture, &["added=1"], case);
    let after = grub.boot("disk", config, "").expect(case);
    assert_added(&before, &after, &["added=1"], case);
    assert_kexec_agrees(fixture, &after, case);
    before
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn logical_volumes_are_named_and_searched_as_grub_does() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    let grub = Grub::new(&fixture).unwrap();
    Firmware::Bios.pretend(&fixture);
    // The volumes are not made in the order of their names, and `first` is a partition.
    let ids = fixture.sh(&format!(
        "{LVM}
        for name in first the-root other last; do
            mkdir $name; touch $name/everywhere $name/$name
            [ $name = first ] || touch $name/logical
            mke2fs -q -t ext2 -L $name -d $name $name.fs 1M
        done >&2
        truncate -s 5M part; make_group my-vg >&2
        for name in the-root other last; do add_volume $name $name.fs >&2; done
        on_part lvs --noheadings --separator / --options vg_uuid,lv_uuid my-vg/the-root"
    ));
    let by_id = format!("lvmid/{ids}");
    put_system(&fixture, "the-root", "");
    let uuid = "0a1b2c3d-0000-4000-8000-000000000001";

    let searches = format!(
        "search --set=by_label --label last
        search --set=hinted --hint=lvm/my--vg-other --hint={by_id} --label the-root
        if [ $hinted = {by_id} ]; then hinted=by-id; fi
        search --set=logical --file /logical
        probe --set=label --label ({by_id})
        if [ -f (lvm/my--vg-other)/other -a ! -e (lvm/my-vg-other)/other ]; then escaped=yes; fi"
    );
    // grub-emu would break the line that prints an ID.
    let arguments = "$prefix a=$any $by_label $hinted $logical $label e=$escaped";
    let first_search = "search --set=any --file /everywhere";
    for (holder, device) in [("the-root", "lvm/my--vg-the--root"), ("first", "hd0,gpt1")] {
        for set_root in [
            format!("set root='{by_id}'"),
            "set root=(lvm/my--vg-the--root)".to_owned(),
            format!(
                "set root=lvm/gone; search --no-floppy --fs-uuid --set=root --hint='{by_id}' {uuid}"
            ),
        ] {
            let config =
                entry(&format!("{first_search}\n{searches}\n{set_root}"), "/boot", arguments);
            fixture.sh("rm -rf first/boot the-root/boot/grub");
            fixture.put(&format!("{holder}/boot/grub/grub.cfg"), &config);
            // The volume is the first, so it starts 1 MiB into the partition.
            fixture.sh(&format!(
                "mke2fs -q -F -t ext2 -L first -d first first.fs 1M
                 mke2fs -q -F -t ext2 -L the-root -U {uuid} -d the-root -E offset=1048576,nodiscard part 1M"
            ));
            join_partitions(&fixture, &["first.fs", "part"]);
            let start = format!("({device})/boot/grub/grub.cfg");
            let boot = boot_and_compare(&fixture, &grub, &start, &config);
            assert!(boot.arguments.contains(&"by-id".to_owned()), "{boot:?}");
            assert!(boot.arguments.contains(&"e=yes".to_owned()), "{boot:?}");
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn on_btrfs_paths_count_from_the_top_level_whatever_the_default_subvolume() {
    if !needs::root() {
        return;
    }
    let fixture = Fixture::new();
    let grub = Grub::new(&fixture).unwrap();
    Firmware::Bios.pretend(&fixture);
    let commands = "load_env
        search --set=found --file /@/etc/fstab
        if [ -f /boot/vmlinuz ]; then from=default; else from=top; fi";
    // As on Ubuntu. A snapshot has the same files, apart from what has changed since.
    for (subvolume, age) in [("@", "current"), ("@-before", "old")] {
        let root = format!("top/{subvolume}");
        put_system(&fixture, &root, "LABEL=system / btrfs subvol=@ 0 1\n");
        let arguments = format!("rootflags=subvol=@ {age} $saved $prefix $found $from");
        fixture.put(&format!("{root}/boot/grub/grub.cfg"), entry(commands, "/@/boot", &arguments));
        fixture
            .put(&format!("{root}/boot/grub/grubenv"), super::grubenv(&format!("saved={age}-env")));
    }
    for default in ["", "@", "@-before"] {
        make_btrfs(&fixture, &["@-before", "@", "@home"], default);
        join_partitions(&fixture, &["part"]);
        let case = format!("the default subvolume is '{default}'");
        let boot = boot_and_compare(&fixture, &grub, "(hd0,gpt1)/@/boot/grub/grub.cfg", &case);
        assert_eq!(boot.arguments[1..3], ["current", "current-env"]);
        let snapshot = grub.boot("disk", "(hd0,gpt1)/@-before/boot/grub/grub.cfg", "").unwrap();
        assert!(!snapshot.arguments.contains(&"added=1".to_owned()), "{case}");
    }

    // On UEFI the config beside the loader leads there.
    Firmware::Uefi.pretend(&fixture);
    let stub = "search.fs_label system root\nset prefix=($root)'/@/boot/grub'\nconfigfile $prefix/grub.cfg\n";
    fixture.put("esp/EFI/ubuntu/grub.cfg", stub);
    fixture.sh("mkfs.fat -C esp.fs 1024; mcopy -s -i esp.fs esp/EFI ::");
    make_btrfs(&fixture, &["@-before", "@"], "@");
    join_partitions(&fixture, &["esp.fs", "part"]);
    boot_and_compare(&fixture, &grub, "(hd0,gpt1)/EFI/ubuntu/grub.cfg", "UEFI");
}
