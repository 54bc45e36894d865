//! Small disks with the partitions of real systems' images.

use crate::fixture::Fixture;

/// A partition's number, size in MiB, GPT name and type, and the command that fills the file `part`.
type Partition<'a> = (u32, u32, &'a str, &'a str, &'a str);

/// Makes the file `name`, with `partitions` in the order given.
pub fn disk(fixture: &Fixture, name: &str, partitions: &[Partition]) {
    let (mut start, mut table, mut fill) = (1, String::new(), String::new());
    for (number, mib, label, kind, command) in partitions {
        table += &format!(" -n {number}:{start}M:+{mib}M -c '{number}:{label}' -t {number}:{kind}");
        if !command.is_empty() {
            fill += &format!(
                "truncate -s {mib}M part; {command}; dd if=part of={name} bs=1M seek={start} conv=notrunc,sparse; rm part\n"
            );
        }
        start += mib;
    }
    fixture.sh(&format!("truncate -s {}M {name}; sgdisk {table} {name}\n{fill}", start + 1));
}

/// Ubuntu 24.04: the root is first in the table and last on the disk, and /boot is apart.
pub fn ubuntu(fixture: &Fixture, name: &str) {
    fixture.put("root/etc/cloud/cloud.cfg", "");
    fixture.put(
        "root/etc/fstab",
        "LABEL=cloudimg-rootfs / ext4 discard 0 1\nLABEL=BOOT /boot ext4 defaults 0 2\n",
    );
    fixture.put(
        "boot/grub/grub.cfg",
        "menuentry Ubuntu {\n linux /vmlinuz root=LABEL=cloudimg-rootfs ro\n initrd /initrd.img\n}",
    );
    fixture.put("boot/vmlinuz", "kernel");
    fixture.put("boot/initrd.img", "initrd");
    disk(
        fixture,
        name,
        &[
            (14, 1, "", "ef02", ""),
            (15, 4, "", "ef00", "mkfs.fat -n UEFI part"),
            (16, 8, "", "ea00", "mke2fs -q -t ext4 -L BOOT -d boot part"),
            (1, 16, "", "8300", "mke2fs -q -t ext4 -L cloudimg-rootfs -d root part"),
        ],
    );
}

pub fn flatcar(fixture: &Fixture, name: &str) {
    let esp = "mkfs.fat -n EFI-SYSTEM part; mmd -i part flatcar; touch first_boot; mcopy -i part first_boot ::flatcar";
    disk(
        fixture,
        name,
        &[
            (1, 4, "EFI-SYSTEM", "ef00", esp),
            (2, 1, "BIOS-BOOT", "ef02", ""),
            (3, 1, "USR-A", "8300", ""),
            (4, 1, "USR-B", "8300", ""),
            (6, 32, "OEM", "8300", "mkfs.btrfs -q --mixed -L OEM part"),
            (7, 1, "OEM-CONFIG", "8300", ""),
            (9, 8, "ROOT", "8300", "mke2fs -q -t ext4 -L ROOT part"),
        ],
    );
}

/// With two banks the private partition is 12, and with one it is 7. It has a bootconfig.data.
pub fn bottlerocket(fixture: &Fixture, name: &str, banks: &[&str]) {
    fixture.put("private/bootconfig.data", "from the build");
    let mut names = vec![("BIOS-BOOT".to_owned(), "ef02")];
    for bank in banks {
        names.push(if *bank == "A" {
            ("EFI-SYSTEM".into(), "ef00")
        } else {
            ("EFI-BACKUP".into(), "8300")
        });
        names.extend(
            ["BOOT", "ROOT", "HASH", "RESERVED"]
                .map(|part| (format!("BOTTLEROCKET-{part}-{bank}"), "8300")),
        );
    }
    let mut partitions: Vec<Partition> = names
        .iter()
        .zip(1..)
        .map(|((name, kind), number)| (number, 1, &**name, *kind, ""))
        .collect();
    let next = partitions.len() as u32 + 1;
    partitions.extend([
        (
            next,
            8,
            "BOTTLEROCKET-PRIVATE",
            "440408bb-eb0b-4328-a6e5-a29038fad706",
            "mke2fs -q -t ext4 -d private part",
        ),
        (next + 1, 1, "", "626f7474-6c65-6474-6861-726d61726b73", ""),
    ]);
    disk(fixture, name, &partitions);
}
