//! Whole scripts, from their text to what their default entry boots.

use super::read_menu;
use crate::disk::{BootFile, fixture};
use crate::firmware::Firmware::{self, Bios, Uefi};

/// In the manner of grub-mkconfig, for a /boot on partition 16.
const GENERATED: &str = r#"
if [ -s $prefix/grubenv ]; then
  load_env
fi
if [ "${next_entry}" ] ; then set default="${next_entry}"; else set default="${saved_entry}"; fi
if [ x"${feature_menuentry_id}" = xy ]; then id_option="--id"; else id_option=""; fi
export id_option
function handoff {
    if [ "${1}" = keep -a ! -e /nothing ]; then set vt_handoff=vt.handoff=7; else set vt_handoff=; fi
}
menuentry 'Linux' --class gnu-linux $id_option 'simple' {
    handoff keep   # a comment
    set root='hd0,gpt1'
    search --no-floppy --fs-uuid --set=root --hint-bios=hd0,gpt1 uuid-16
    if [ "${initrdfail}" = 1 ]; then
        linux /vmlinuz-2 root=UUID=uuid-1 ro \
            dyndbg="file a.c +p" $unset $vt_handoff
        initrd ($root)/ucode.img /initrd-2
    else
        linux /vmlinuz-2 panic=-1
    fi
}
if [ $grub_platform = efi ]; then menuentry 'Firmware' { fwsetup }; fi
submenu 'Advanced > more' $id_option 'advanced' {
    for version in 2 1; do
        menuentry "Linux $version" $id_option "linux-$version" $version { linux /vmlinuz-$2 n=$2 }
    done
}
"#;

/// What the config in the first of `files` boots: the kernel and the initrds, each after the number
/// of its partition, and then the command line.
fn default_of(files: &[(&str, &str)], firmware: Firmware) -> anyhow::Result<String> {
    let (disk, _top) = fixture::disk(files);
    let (path_with_partition, _content) = files[0];
    let (_partition, path) = path_with_partition.split_once('/').unwrap();
    let config = disk.find_file(&disk.selected_volumes(), path).unwrap();
    let menu = read_menu(&disk, &config, firmware)?;
    let linux = menu.safe_default()?.linux;

    let describe = |file: &BootFile| {
        let partition = disk.volume(file.volume).partition.as_ref().unwrap();
        format!("{}{}", partition.number, file.path)
    };
    let mut names = vec![describe(&linux.kernel)];
    names.extend(linux.initrds.iter().map(describe));
    Ok(format!("{}: {}", names.join(" "), linux.cmdline))
}

/// What [`GENERATED`] boots if its grubenv has the lines `environment`.
fn generated(environment: &str, firmware: Firmware) -> String {
    let environment = format!("# GRUB Environment Block\n{environment}\n####");
    let files = [("16/grub/grub.cfg", GENERATED), ("16/grub/grubenv", &environment), ("1/etc", "")];
    default_of(&files, firmware).unwrap()
}

#[test]
fn variables_functions_quotes_and_search_decide_the_entry() {
    assert_eq!(
        generated("", Bios),
        "16/vmlinuz-2 16/ucode.img 16/initrd-2: \
         root=UUID=uuid-1 ro dyndbg=\"file a.c +p\" vt.handoff=7"
    );
}

#[test]
fn a_saved_default_is_an_index_an_id_or_a_title() {
    for saved in ["1>1", "advanced>linux-1", "Advanced >> more>Linux 1", "advanced>1"] {
        assert_eq!(
            generated(&format!("saved_entry={saved}"), Bios),
            "16/vmlinuz-1: n=1",
            "{saved}"
        );
    }
    assert_eq!(generated("saved_entry=2>1", Uefi), "16/vmlinuz-1: n=1");
    assert_eq!(generated("saved_entry=1>1\nnext_entry=advanced", Bios), "16/vmlinuz-2: n=2");
    // GRUB looks for a bare id at the top level only.
    for missing in ["saved_entry=99", "saved_entry=linux-1"] {
        assert_eq!(generated(missing, Bios), generated("", Bios));
    }
}

#[test]
fn a_stub_on_the_efi_partition_leads_to_the_real_config() {
    let stub =
        "search.fs_uuid uuid-2 root\nset prefix=($root)'/boot/grub'\nconfigfile $prefix/grub.cfg";
    let real =
        "source ${config_directory}/custom.cfg\r\nmenuentry a {\r\n linux /k $extra\r\n}\r\n";
    let files = [
        ("1/EFI/x/grub.cfg", stub),
        ("2/boot/grub/grub.cfg", real),
        ("2/boot/grub/custom.cfg", "extra='a b'"),
    ];
    assert_eq!(default_of(&files, Uefi).unwrap(), "2/k: a b");
}

#[test]
fn broken_and_endless_scripts_are_errors() {
    let deep = "if true; then ".repeat(200);
    for (script, problem) in [
        ("\nmenuentry 'a {\n}", "line 2: a quote is not closed"),
        ("menuentry a {\nlinux /k", "ends inside a block"),
        ("fi", "out of place"),
        (&deep, "nested more than 128"),
        ("while true; do a=\"x$a$a\"; done", "does not end"),
        (&"a ".repeat(1 << 20), "too large"),
        (&format!("{} b $a", "a=\"$a$a b\";".repeat(20)), "too large"),
        ("function f { f }; f", "calls itself"),
        ("source /grub.cfg", "calls itself"),
        ("menuentry a { configfile /grub.cfg }", "calls itself"),
    ] {
        let error = format!("{:#}", default_of(&[("1/grub.cfg", script)], Bios).unwrap_err());
        assert!(error.contains(problem), "{script}: {error}");
    }
}

#[test]
fn a_config_with_a_thousand_kernels_is_read() {
    let entry_start = GENERATED.find("menuentry 'Linux'").unwrap();
    let entry_end = GENERATED.find("if [ $grub_platform").unwrap();
    let script = GENERATED.to_owned() + &GENERATED[entry_start..entry_end].repeat(1000);
    assert!(default_of(&[("16/grub/grub.cfg", &script)], Bios).unwrap().contains("root=UUID"));
}

#[test]
fn variables_cannot_make_an_entry_huge() {
    let entry = format!("linux /k\noptions {}", "$a ".repeat(100));
    let script = format!("{} blscfg", "a=x$a$a;".repeat(20));
    let error = default_of(&[("1/grub.cfg", &script), ("1/loader/entries/a.conf", &entry)], Bios);
    assert!(format!("{:#}", error.unwrap_err()).contains("too large"));
}

#[test]
fn mutated_scripts_never_panic() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut accepted = 0;
    let mut refused = 0;
    for _ in 0..300 {
        let mut script: Vec<char> = GENERATED.chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..script.len());
            script[at] = random.choice("{}$\"'\\;\n#é( ".chars().collect::<Vec<_>>()).unwrap();
        }
        let script: String = script.into_iter().collect();
        match default_of(&[("1/grub.cfg", &script)], Bios) {
            Ok(_) => accepted += 1,
            Err(_) => refused += 1,
        }
    }
    assert!(accepted > 0 && refused > 0, "{accepted} were accepted, and {refused} refused");
}
