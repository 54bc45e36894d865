//! Disks with boot loaders that no real program here can judge.

use tinplate_rig::{ActionRun, Finished, needs};

use crate::fixture::Fixture;
use crate::process::finish;

/// How the machine that the actions see has started.
#[derive(Clone, Copy, PartialEq)]
pub enum Firmware {
    Bios,
    Uefi,
}

impl Firmware {
    /// Hides the host's firmware, and its network, from all that the calling thread starts.
    pub fn pretend(self, fixture: &Fixture) {
        fixture.isolate().unwrap();
        fixture.sh("mount -t tmpfs tmpfs /sys/firmware");
        if self == Self::Uefi {
            fixture.sh("mkdir /sys/firmware/efi");
        }
    }

    /// A new fixture, on a machine that has started this way.
    pub fn fixture(self) -> Fixture {
        let fixture = Fixture::new();
        self.pretend(&fixture);
        fixture
    }
}

/// A dry run of kexec on the file `disk`.
fn kexec(fixture: &Fixture) -> ActionRun {
    super::dry_run(fixture, "disk")
}

/// What kexec makes of the file `disk`.
pub fn dry_run(fixture: &Fixture) -> Finished {
    finish(kexec(fixture))
}

/// bootargs, set to add `extra` on the file `disk`.
pub fn bootargs(fixture: &Fixture, extra: &str) -> ActionRun {
    fixture.action("bootargs").set("DEST_DISK", "disk").set("CMD_LINE_APPEND", extra)
}

/// An amd64 EFI program with these sections, of at most 512 bytes each, and no code.
pub fn efi_program(sections: &[(&str, &str)]) -> Vec<u8> {
    let mut file = vec![0; 1024 + 512 * sections.len()];
    let mut put = |at: usize, bytes: &[u8]| file[at..at + bytes.len()].copy_from_slice(bytes);
    let word = |value: usize| u32::try_from(value).unwrap().to_le_bytes();
    // The DOS header, which points to the PE signature and the machine type.
    put(0, b"MZ");
    put(60, &word(64));
    put(64, b"PE\0\0\x64\x86");

    let image_len = 4096 * (sections.len() + 1);
    put(70, &word(sections.len())); // NumberOfSections
    put(84, &word(240)); // SizeOfOptionalHeader
    put(88, &word(0x20b)); // Magic: PE32+
    put(120, &word(4096)); // SectionAlignment
    put(124, &word(512)); // FileAlignment
    put(144, &word(image_len)); // SizeOfImage
    put(148, &word(1024)); // SizeOfHeaders
    put(156, &word(10)); // Subsystem: an EFI application
    put(196, &word(16)); // NumberOfRvaAndSizes

    for (index, (name, content)) in sections.iter().enumerate() {
        let header = 328 + 40 * index;
        let offset = 1024 + 512 * index;
        put(header, name.as_bytes());
        put(header + 8, &word(content.len())); // VirtualSize
        put(header + 12, &word(4096 * (index + 1))); // VirtualAddress
        put(header + 16, &word(512)); // SizeOfRawData
        put(header + 20, &word(offset)); // PointerToRawData
        put(offset, content.as_bytes());
    }
    file
}

/// Makes the file `disk`, with a kernel and `files` in one FAT partition.
fn write_disk<T: AsRef<[u8]>>(fixture: &Fixture, files: &[(&str, T)]) {
    fixture.sh("rm -rf files disk");
    fixture.put("files/kernel", "kernel");
    for (path, content) in files {
        fixture.put(&format!("files/{path}"), content);
    }
    fixture.sh("truncate -s 3M disk; echo 2048,2048,ef | sfdisk -q disk
        mkfs.fat --offset 2048 disk 1024; mcopy -s -i disk@@1M files/* ::");
}

/// Puts the text `code` in the MBR's boot code, where a BIOS loader is recognised by its messages.
fn write_boot_code(fixture: &Fixture, code: &str) {
    fixture.sh(&format!("printf '%-440s' '{code}' | dd of=disk conv=notrunc status=none"));
}

/// Asserts that only the firmware can boot the disk, and that every refusal names the loader.
#[track_caller]
pub fn assert_needs_firmware(fixture: &Fixture, name: &str) {
    kexec(fixture).fails_with(&[name, "FALLBACK=reboot"]);
    let fallback = || kexec(fixture).set("FALLBACK", "reboot");
    assert_eq!(fallback().succeeds().last_record()["jump"], "reboot", "{name}");
    fallback().set("CMD_LINE_APPEND", "a=1").fails_with(&[name, "would not boot"]);
    assert_bootargs_refuses(fixture, name);
}

/// Asserts that bootargs fails with `name` in its message, and changes nothing.
#[track_caller]
fn assert_bootargs_refuses(fixture: &Fixture, name: &str) {
    let before = fixture.get("disk");
    bootargs(fixture, "a=1").fails_with(&[name]);
    assert!(fixture.get("disk") == before, "bootargs changed a disk with {name}");
}

/// A GRUB entry that kexec can boot.
const LINUX_ENTRY: &str = "menuentry os {\n linux /kernel root=x\n}\n";

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_bios_loader_that_is_not_supported_leads_to_the_firmware() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Bios.fixture();
    let in_image = "loopback loop0 /kernel\n source (loop0)/args.cfg\n linux (loop0)$kernel $args";
    for (commands, name) in [
        (in_image, "loopback"),
        ("loopback loop /kernel\n linux (loop)/kernel", "loopback"),
        ("chainloader +1", "chainloader"),
        ("multiboot2 /xen.gz\n module2 /kernel", "multiboot2"),
        ("linux (lvm/vg-root)/boot/vmlinuz", "lvm/vg-root"),
    ] {
        for others in ["", LINUX_ENTRY] {
            write_disk(
                &fixture,
                &[("grub/grub.cfg", format!("menuentry a {{\n {commands}\n}}\n{others}"))],
            );
            assert_needs_firmware(&fixture, name);
        }
    }
    for (config, name) in
        [("boot/extlinux.conf", "extlinux"), ("syslinux/syslinux.cfg", "syslinux")]
    {
        write_disk(&fixture, &[(config, "LABEL os\n LINUX /kernel\n")]);
        assert_needs_firmware(&fixture, name);
    }
    write_disk::<&str>(&fixture, &[]);
    write_boot_code(&fixture, "LILO");
    assert_needs_firmware(&fixture, "MBR");
    // A generic MBR, which starts the active partition's boot sector.
    write_boot_code(&fixture, "Missing operating system");
    fixture.sh("sfdisk -q --activate disk 1
        printf '%-400s' NTLDR | dd of=disk bs=1 seek=$((1048576 + 90)) conv=notrunc status=none");
    assert_needs_firmware(&fixture, "boot sector");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
pub fn bootargs_does_not_edit_files_that_the_bios_loader_never_reads() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Bios.fixture();
    let entry = ("loader/entries/os.conf", "linux /kernel\noptions root=x\n");
    write_disk(&fixture, &[("extlinux/extlinux.conf", ""), entry]);
    assert_bootargs_refuses(&fixture, "extlinux");
    write_disk(&fixture, &[("extlinux/extlinux.conf", ""), ("grub/grub.cfg", LINUX_ENTRY)]);
    write_boot_code(&fixture, "SYSLINUX");
    assert_bootargs_refuses(&fixture, "extlinux");
    write_boot_code(&fixture, "GRUB");
    bootargs(&fixture, "a=1").succeeds();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_efi_loader_that_is_not_supported_leads_to_the_firmware() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Uefi.fixture();
    let loader = "EFI/BOOT/BOOTX64.EFI";
    let other = efi_program(&[(".text", "another loader")]);
    write_disk(&fixture, &[(loader, &other)]);
    assert_needs_firmware(&fixture, loader);
    write_disk(&fixture, &[(loader, &other[..]), ("grub/grub.cfg", LINUX_ENTRY.as_bytes())]);
    assert_bootargs_refuses(&fixture, loader);

    let systemd_boot = efi_program(&[(".sdmagic", "systemd-boot")]);
    let entry = ("loader/entries/os.conf", &b"efi /other.efi\n"[..]);
    write_disk(&fixture, &[(loader, &systemd_boot[..]), ("other.efi", &other), entry]);
    assert_needs_firmware(&fixture, "/other.efi");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_disk_with_nothing_to_boot_fails_whatever_the_fallback() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Bios.fixture();
    let assert_fails = |why: &str| kexec(&fixture).set("FALLBACK", "reboot").fails_with(&[why]);
    write_disk::<&str>(&fixture, &[]);
    assert_fails("found nothing to boot");
    for code in ["GRUB", "Missing operating system"] {
        write_boot_code(&fixture, code);
        assert_fails("found nothing to boot");
    }
    for (config, why) in [
        ("menuentry a {\n loopback l /gone\n linux (l)/vmlinuz\n}", "cannot read /vmlinuz"),
        ("menuentry Reset {\n chainloader +1\n}", "found nothing to boot"),
    ] {
        write_disk(&fixture, &[("grub/grub.cfg", config)]);
        assert_fails(why);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn red_hats_and_suses_grub_keep_hexadecimal_escapes() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Bios.fixture();
    let config = "menuentry os {\n linux /kernel root=LABEL=Our\\x20Linux\n}\n";
    for path in ["boot/grub2/grub.cfg", "EFI/redhat/grub.cfg"] {
        write_disk(&fixture, &[(path, config)]);
        bootargs(&fixture, r"resume=LABEL=Our\x20Swap").succeeds();
        let expected = r"root=LABEL=Our\x20Linux resume=LABEL=Our\x20Swap";
        assert_eq!(dry_run(&fixture).last_record()["cmdline"], expected);
    }
    write_disk(&fixture, &[("boot/grub/grub.cfg", config)]);
    bootargs(&fixture, r"resume=LABEL=Our\x20Swap").fails_with(&["GRUB cannot pass"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_entry_with_unescaped_arguments_is_reported_and_can_be_repaired() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Bios.fixture();
    let extra = "u=http://h/?a&b ds=nocloud;s=http://h/";
    let entry = format!("linux /kernel\noptions root=x {extra}\n");
    write_disk(&fixture, &[("grub2/grub.cfg", "blscfg"), ("loader/entries/os.conf", &entry)]);
    dry_run(&fixture).assert_logged(&["GRUB rejects the unescaped &", "ds=nocloud\""]);
    kexec(&fixture).set("FALLBACK", "always").fails_with(&["would not boot"]);
    assert_bootargs_refuses(&fixture, "unescaped &");
    bootargs(&fixture, "mac=$mac").fails_with(&["would expand a $"]);
    bootargs(&fixture, extra).succeeds();
    assert_eq!(dry_run(&fixture).last_record()["cmdline"], format!("root=x {extra}"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn systemd_boot_hides_what_it_cannot_start_and_ignores_case() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Uefi.fixture();
    write_disk(
        &fixture,
        &[
            ("efi/boot/bootx64.efi", "systemd-boot"),
            ("LOADER/ENTRIES/os-4.conf", "linux /gone\noptions missing"),
            ("LOADER/ENTRIES/os-3.conf", "architecture aa64\nlinux /kernel\noptions arm"),
            ("LOADER/ENTRIES/OS-2.CONF", "linux \\KERNEL\noptions \"root=x ro\""),
            ("LOADER/ENTRIES/os-1.conf", "linux /kernel\noptions old"),
        ],
    );
    bootargs(&fixture, "a=1").succeeds();
    assert_eq!(dry_run(&fixture).last_record()["cmdline"], "root=x ro a=1");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn suses_names_for_shim_and_its_fallback_lead_to_grub() {
    if !needs::root() {
        return;
    }
    let fixture = Firmware::Uefi.fixture();
    let shim = efi_program(&[(".text", "shim")]);
    let grub = efi_program(&[("mods", "")]);
    write_disk(
        &fixture,
        &[
            ("EFI/boot/bootx64.efi", &shim[..]),
            ("EFI/boot/fallback.efi", &shim),
            ("EFI/opensuse/shim.efi", &shim),
            ("EFI/opensuse/grub.efi", &grub),
            ("EFI/opensuse/grub.cfg", LINUX_ENTRY.as_bytes()),
        ],
    );
    bootargs(&fixture, "a=1").succeeds();
    assert_eq!(kexec(&fixture).succeeds().last_record()["cmdline"], "root=x a=1");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn red_hats_empty_list_of_users_does_not_hide_an_entry() {
    let fixture = Fixture::new();
    let first = "menuentry first --users $grub_users --unrestricted {\n linux /kernel first\n}\n";
    write_disk(&fixture, &[("grub2/grub.cfg", format!("{first}{LINUX_ENTRY}"))]);
    assert_eq!(kexec(&fixture).succeeds().last_record()["entry"], "first");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn options_that_grub_cuts_short_get_a_warning_until_bootargs_has_escaped_them() {
    let fixture = Fixture::new();
    let entry = "linux /kernel\noptions root=x ds=nocloud;s=http://h/\n";
    write_disk(&fixture, &[("grub2/grub.cfg", "blscfg\n"), ("loader/entries/os.conf", entry)]);
    kexec(&fixture).succeeds().assert_logged(&["end at an unescaped `;`"]);
    bootargs(&fixture, "ds=nocloud;s=http://h/").succeeds();
    let finished = kexec(&fixture).succeeds();
    assert_eq!(finished.last_record()["cmdline"], "root=x ds=nocloud;s=http://h/");
    assert!(!finished.log.contains("unescaped"), "{}", finished.log);
}
