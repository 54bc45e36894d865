//! Whole disks, from their files to the bytes that would be loaded.

use std::io::Write;

use crate::disk::fixture;
use crate::kexec::Payload;
use crate::pe::fixture::pe;
use crate::{BootDisk, Plan, Request, bootargs};

fn summary(disk: &BootDisk, request: Request) -> String {
    let plan = Plan::make(disk, &request).unwrap();
    let (kernel, initrd) = Payload::read(disk, &plan).unwrap().contents();
    format!(
        "{} {} {}: {}",
        plan.source,
        String::from_utf8_lossy(&kernel),
        String::from_utf8_lossy(&initrd),
        plan.cmdline
    )
}

fn rhel(environment: &str) -> Vec<(&'static str, Vec<u8>)> {
    let entry = |v| {
        format!(
            "title Rocky {v}\nlinux /vmlinuz-{v}\ninitrd /initrd $tuned_initrd\noptions $kernelopts ${{tuned_params}}\n"
        )
    };
    let files = [
        ("2/grub2/grub.cfg", "load_env\nset default=\"${saved_entry}\"\nif [ -z \"$kernelopts\" ]; then set kernelopts='root=a ro'; fi\nblscfg".into()),
        ("2/grub2/grubenv", environment.into()),
        ("2/loader/entries/m-9-rescue.conf", entry("9-rescue")),
        ("2/loader/entries/m-5.14-9.conf", entry("9")),
        ("2/loader/entries/m-5.14-10.conf", entry("10")),
        ("2/vmlinuz-9", "nine".into()),
        ("2/vmlinuz-10", "ten".into()),
        ("2/initrd", "main".into()),
        ("2/tuned", "+tuned".into()),
    ];
    files.map(|(path, text): (_, String)| (path, text.into())).into()
}

#[test]
fn case_23_bls_gives_the_saved_entry_or_the_newest_and_never_rescue() {
    for (environment, expected) in [
        ("", "bls ten main: root=a ro"),
        (
            "saved_entry=m-5.14-9\nkernelopts=root=b\ntuned_initrd=/tuned\ntuned_params=x=1",
            "bls nine main+tuned: root=b x=1",
        ),
        ("saved_entry=stale", "bls ten main: root=a ro"),
        ("saved_entry=m-9-rescue", "bls ten main: root=a ro"),
    ] {
        assert_eq!(summary(&fixture::disk(&rhel(environment)).0, Request::default()), expected);
    }
}

fn uki(version: &str) -> Vec<u8> {
    pe(&[
        (".text", b"stub"),
        (".cmdline", b"a=1 console=tty0\0"),
        (".linux", version.as_bytes()),
        (".initrd", b"initrd"),
        (".profile", b"ID=main"),
        (".profile", b"ID=reset-maintenance\nTITLE=Reset"),
        (".cmdline", b"talos.experimental.wipe=system"),
    ])
}

fn dual(loader_config: &str) -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("1/EFI/BOOT/BOOTX64.EFI", b"systemd-boot".into()),
        ("1/EFI/BOOT/BOOTAA64.EFI", b"systemd-boot".into()),
        ("1/EFI/Linux/Talos-v1.9.9.efi", uki("old")),
        ("1/EFI/Linux/Talos-v1.12.0.efi", uki("new")),
        ("1/loader/loader.conf", loader_config.into()),
        ("3/grub/grub.cfg", b"menuentry A {\n linux /k a=1\n}\n".into()),
        ("3/k", b"grubs".into()),
    ]
}

const UEFI: Request = Request {
    kernel: None,
    initrds: None,
    cmdline: None,
    append: None,
    entry: None,
    grub_config: None,
    uefi: true,
};

#[test]
fn the_firmware_decides_between_grub_and_the_uki() {
    let (disk, _top) = fixture::disk(&dual("timeout 10"));
    assert_eq!(summary(&disk, Request::default()), "grub grubs : a=1");
    assert_eq!(summary(&disk, UEFI), "uki new initrd: a=1 console=tty0");
    let reset = Request { entry: Some("Talos-v1.12.0.efi@reset-maintenance"), ..UEFI };
    assert_eq!(summary(&disk, reset), "uki new initrd: talos.experimental.wipe=system");
    let by_path = Request { kernel: Some("EFI/Linux/Talos-v1.9.9.efi"), ..Request::default() };
    assert_eq!(summary(&disk, by_path), "uki old initrd: a=1 console=tty0");
    assert_eq!(
        summary(&fixture::disk(&dual("default talos-v1.?.*")).0, UEFI),
        "uki old initrd: a=1 console=tty0"
    );
}

#[test]
fn case_24_each_arm64_wrapper_gives_the_same_image() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(b"Image").unwrap();
    let (gzip, zstd) = (gzip.finish().unwrap(), zstd::encode_all(&b"Image"[..], 1).unwrap());
    let zboot = |payload: &[u8]| {
        [
            b"MZ\0\0zimg\x10\0\0\0",
            &[payload.len() as u8 + 4, 0, 0, 0][..],
            payload,
            b"\x05\0\0\0tail",
        ]
        .concat()
    };
    for kernel in
        [b"Image".into(), zboot(&gzip), zboot(&zstd), pe(&[(".linux", &zboot(&zstd))]), gzip]
    {
        let (disk, _top) = fixture::disk(&[("1/k", kernel)]);
        let request = Request { kernel: Some("k"), cmdline: Some("a"), ..Request::default() };
        assert!(summary(&disk, request).ends_with(" Image : a"));
    }
}

#[test]
fn bootargs_edits_every_loader_repeatably() {
    let extra = "a=http://h/?x&y console=ttyS0";
    let (disk, top) = fixture::disk(&dual(""));
    assert!(!Request { append: Some(extra), ..UEFI }.is_on_disk(&disk));
    bootargs::append(disk, extra, true).unwrap();
    let files = || {
        ["1/EFI/Linux/Talos-v1.12.0.efi", "3/grub/grub.cfg"]
            .map(|it| std::fs::read(top.path().join(it)).unwrap())
    };
    let once = files();
    bootargs::append(fixture::reopen(&top), extra, false).unwrap();
    assert_eq!(files(), once);
    let disk = fixture::reopen(&top);
    assert_eq!(summary(&disk, UEFI), format!("uki new initrd: console=tty0 {extra}"));
    assert_eq!(summary(&disk, Request::default()), format!("grub grubs : {extra}"));
    assert!(Request { append: Some(extra), ..UEFI }.is_on_disk(&disk));

    let (disk, top) = fixture::disk(&rhel(""));
    bootargs::append(disk, extra, false).unwrap();
    assert_eq!(
        summary(&fixture::reopen(&top), Request::default()),
        format!("bls ten main: root=a ro {extra}")
    );
}

#[test]
fn bootargs_writes_nothing_unless_the_firmwares_loader_gets_the_arguments() {
    let mut files = dual("");
    files[3].1 = pe(&[(".cmdline", b"a=1"), (".linux", b"new"), (".pcrsig", b"{}")]);
    let (disk, top) = fixture::disk(&files);
    let error = format!("{:#}", bootargs::append(disk, "b=2", true).unwrap_err());
    assert!(error.contains("is signed") && error.contains("extraKernelArgs"), "{error}");
    assert_eq!(summary(&fixture::reopen(&top), Request::default()), "grub grubs : a=1");
    bootargs::append(fixture::reopen(&top), "b=2", false).unwrap();

    files[5].1 = b"menuentry 'broken".into();
    let error = bootargs::append(fixture::disk(&files).0, "b=2", false).unwrap_err().to_string();
    assert!(error.contains("BIOS firmware") && error.contains("quote is not closed"), "{error}");
    let (disk, _top) = fixture::disk(&rhel(""));
    assert!(
        bootargs::append(disk, "root=b", false).unwrap_err().to_string().contains("GRUB variable")
    );
}

#[test]
fn the_firmware_is_never_left_to_boot_a_wipe_entry() {
    let config = "default=1\nmenuentry A { linux /k a }\nmenuentry B { linux /k talos.experimental.wipe=system }";
    let (disk, _top) = fixture::disk(&[("1/grub/grub.cfg", config), ("1/k", "")]);
    assert!(!Request::default().is_on_disk(&disk));
    assert!(!Request { entry: Some("A"), ..Request::default() }.is_on_disk(&disk));
    assert!(Request { entry: Some("B"), ..Request::default() }.is_on_disk(&disk));
}

#[test]
fn on_uefi_the_stub_chooses_the_partition_and_shims_fallback_is_avoided() {
    let (disk, _top) = fixture::disk(&[
        ("1/EFI/os/grub.cfg", "configfile (hd0,gpt3)/grub/grub.cfg"),
        ("1/EFI/os/shimx64.efi", ""),
        ("1/EFI/BOOT/BOOTX64.EFI", ""),
        ("1/EFI/BOOT/fbx64.efi", ""),
        ("2/grub/grub.cfg", "menuentry A { linux /k old }"),
        ("3/grub/grub.cfg", "menuentry A { linux (hd0,gpt3)/k new }"),
        ("3/k", "k"),
    ]);
    assert_eq!(summary(&disk, UEFI), "grub k : new");
    assert_eq!(crate::efi::loader(&disk, 0).unwrap().path, "/EFI/os/shimx64.efi");
}

#[test]
fn an_entry_whose_variables_are_missing_is_refused() {
    let mut files = rhel("");
    for config in ["blscfg", "menuentry 'broken"] {
        files[0].1 = config.into();
        let error =
            Plan::make(&fixture::disk(&files).0, &Request::default()).unwrap_err().to_string();
        assert!(error.contains("would find no root"), "{error}");
    }
}

#[test]
fn bootargs_edits_a_file_as_it_was_read_however_it_was_saved() {
    let script = "\u{feff}menuentry A {\r\n linux /k a=1 \\\r\n b\r\n}\r\n";
    for (path, text, source) in [
        ("1/grub/grub.cfg", script, "grub"),
        ("1/loader/entries/a.conf", "\u{feff}options a=1\roptions b\rlinux /k\r", "bls"),
    ] {
        let (disk, top) = fixture::disk(&[(path, text), ("1/k", "k")]);
        bootargs::append(disk, "a=2", false).unwrap();
        let edited = summary(&fixture::reopen(&top), Request::default());
        assert_eq!(edited, format!("{source} k : b a=2"));
    }
}

#[test]
fn an_oversized_entry_is_passed_over() {
    let mut files = rhel("");
    files[4].1.extend(b"#".repeat(64 << 10));
    assert_eq!(summary(&fixture::disk(&files).0, Request::default()), "bls nine main: root=a ro");
}

#[test]
fn an_entry_without_options_keeps_its_default_arguments_or_is_not_edited() {
    let edited = |defaults: &str, entry: &str| {
        let script = format!("default_kernelopts='{defaults}'; blscfg");
        let files =
            [("1/grub/grub.cfg", &*script), ("1/loader/entries/a.conf", entry), ("1/k", "k")];
        let (disk, top) = fixture::disk(&files);
        bootargs::append(disk, "b", false).map_err(|error| format!("{error:#}"))?;
        Ok::<_, String>(summary(&fixture::reopen(&top), Request::default()))
    };
    for entry in ["linux /k", "linux /k\noptions"] {
        assert_eq!(edited("root=a", entry).unwrap(), "bls k : root=a b");
        assert!(edited(r"root=a\$c", entry).unwrap_err().contains("would expand"));
    }
}

#[test]
fn a_replaced_argument_takes_no_others_with_it() {
    let script = "a='x quiet'\nmenuentry A { linux /k }\nmenuentry B { linux /k root=$a }";
    let (disk, _top) = fixture::disk(&[("1/grub/grub.cfg", script)]);
    let error = bootargs::append(disk, "root=b", false).unwrap_err().to_string();
    assert!(error.contains("'B' would lose other arguments"), "{error}");
}
