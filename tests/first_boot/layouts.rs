//! Small disks with the partitions of real systems' images.

use crate::fixture::Fixture;

// Partition types, as sgdisk takes them.
pub const EFI_SYSTEM: &str = "ef00";
pub const LVM: &str = "8e00";
pub const BOTTLEROCKET_DATA: &str = "626f7474-6c65-6474-6861-726d61726b73";
const BIOS_BOOT: &str = "ef02";
const BOTTLEROCKET_PRIVATE: &str = "440408bb-eb0b-4328-a6e5-a29038fad706";
const EXTENDED_BOOT: &str = "ea00";
const LINUX: &str = "8300";

/// A partition to make.
pub struct Partition {
    number: u32,
    mib: u32,
    name: String,
    type_code: &'static str,
    /// A command that makes the partition's content in the file `part`. Empty leaves it blank.
    fill_command: &'static str,
}

impl Partition {
    /// A blank Linux partition with no name.
    pub fn new(number: u32, mib: u32) -> Self {
        Self { number, mib, name: String::new(), type_code: LINUX, fill_command: "" }
    }

    /// Sets its name in the GPT.
    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn of_type(self, type_code: &'static str) -> Self {
        Self { type_code, ..self }
    }

    /// Sets the command that makes its content in the file `part`.
    pub fn filled_by(self, fill_command: &'static str) -> Self {
        Self { fill_command, ..self }
    }
}

/// Makes `file` a GPT disk, with `partitions` in the order given.
pub fn write_disk(fixture: &Fixture, file: &str, partitions: &[Partition]) {
    let mut sgdisk_options = String::new();
    let mut fill_script = String::new();
    let mut start_mib = 1;
    for Partition { number, mib, name, type_code, fill_command } in partitions {
        sgdisk_options += &format!(
            " -n {number}:{start_mib}M:+{mib}M -c '{number}:{name}' -t {number}:{type_code}"
        );
        if !fill_command.is_empty() {
            fill_script += &format!(
                "truncate -s {mib}M part; {fill_command}
                 dd if=part of={file} bs=1M seek={start_mib} conv=notrunc,sparse; rm part\n"
            );
        }
        start_mib += mib;
    }
    // The last MiB holds the backup GPT.
    let disk_mib = start_mib + 1;
    fixture.sh(&format!(
        "truncate -s {disk_mib}M {file}; sgdisk {sgdisk_options} {file}\n{fill_script}"
    ));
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
    write_disk(
        fixture,
        name,
        &[
            Partition::new(14, 1).of_type(BIOS_BOOT),
            Partition::new(15, 4).of_type(EFI_SYSTEM).filled_by("mkfs.fat -n UEFI part"),
            Partition::new(16, 8)
                .of_type(EXTENDED_BOOT)
                .filled_by("mke2fs -q -t ext4 -L BOOT -d boot part"),
            Partition::new(1, 16).filled_by("mke2fs -q -t ext4 -L cloudimg-rootfs -d root part"),
        ],
    );
}

/// Flatcar: the config goes to the OEM partition, and a flag on the ESP marks the first boot.
pub fn flatcar(fixture: &Fixture, name: &str) {
    let esp = "mkfs.fat -n EFI-SYSTEM part; mmd -i part flatcar; touch first_boot; mcopy -i part first_boot ::flatcar";
    write_disk(
        fixture,
        name,
        &[
            Partition::new(1, 4).named("EFI-SYSTEM").of_type(EFI_SYSTEM).filled_by(esp),
            Partition::new(2, 1).named("BIOS-BOOT").of_type(BIOS_BOOT),
            Partition::new(3, 1).named("USR-A"),
            Partition::new(4, 1).named("USR-B"),
            Partition::new(6, 32).named("OEM").filled_by("mkfs.btrfs -q --mixed -L OEM part"),
            Partition::new(7, 1).named("OEM-CONFIG"),
            Partition::new(9, 8).named("ROOT").filled_by("mke2fs -q -t ext4 -L ROOT part"),
        ],
    );
}

/// Bottlerocket. With two banks the private partition is 12, and with one it is 7. It has a
/// bootconfig.data.
pub fn bottlerocket(fixture: &Fixture, name: &str, banks: &[&str]) {
    fixture.put("private/bootconfig.data", "from the build");
    let mut partitions = vec![Partition::new(1, 1).named("BIOS-BOOT").of_type(BIOS_BOOT)];
    let mut add = |name: &str, type_code| {
        let number = partitions.len() as u32 + 1;
        partitions.push(Partition::new(number, 1).named(name).of_type(type_code));
    };
    for bank in banks {
        if *bank == "A" {
            add("EFI-SYSTEM", EFI_SYSTEM);
        } else {
            add("EFI-BACKUP", LINUX);
        }
        for role in ["BOOT", "ROOT", "HASH", "RESERVED"] {
            add(&format!("BOTTLEROCKET-{role}-{bank}"), LINUX);
        }
    }
    let next = partitions.len() as u32 + 1;
    partitions.extend([
        Partition::new(next, 8)
            .named("BOTTLEROCKET-PRIVATE")
            .of_type(BOTTLEROCKET_PRIVATE)
            .filled_by("mke2fs -q -t ext4 -d private part"),
        Partition::new(next + 1, 1).of_type(BOTTLEROCKET_DATA),
    ]);
    write_disk(fixture, name, &partitions);
}
