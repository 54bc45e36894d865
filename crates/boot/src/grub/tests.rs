use super::*;
use crate::disk::fixture;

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

fn default_of(files: &[(&str, &str)], uefi: bool) -> anyhow::Result<String> {
    let (disk, _top) = fixture::disk(files);
    let (_, path) = files[0].0.split_once('/').unwrap();
    let home = disk.named().find(|volume| disk.exists(&BootFile::new(*volume, path))).unwrap();
    let menu = menu(&disk, &BootFile::new(home, path), uefi)?;
    let (_, linux) = menu.default_entry()?;
    let files = [&linux.kernel].into_iter().chain(&linux.initrds);
    let number = |file: &BootFile| disk.volume(file.volume).partition.as_ref().unwrap().number;
    let files: Vec<_> = files.map(|file| format!("{}{}", number(file), file.path)).collect();
    Ok(format!("{}: {}", files.join(" "), linux.cmdline))
}

fn generated(environment: &str, uefi: bool) -> String {
    let environment = format!("# GRUB Environment Block\n{environment}\n####");
    let files = [("16/grub/grub.cfg", GENERATED), ("16/grub/grubenv", &environment), ("1/etc", "")];
    default_of(&files, uefi).unwrap()
}

#[test]
fn variables_functions_quotes_and_search_decide_the_entry() {
    assert_eq!(
        generated("", false),
        "16/vmlinuz-2 16/ucode.img 16/initrd-2: \
         root=UUID=uuid-1 ro dyndbg=\"file a.c +p\" vt.handoff=7"
    );
}

#[test]
fn a_saved_default_is_an_index_an_id_or_a_title() {
    for saved in ["1>1", "advanced>linux-1", "Advanced >> more>Linux 1", "advanced>1"] {
        assert_eq!(
            generated(&format!("saved_entry={saved}"), false),
            "16/vmlinuz-1: n=1",
            "{saved}"
        );
    }
    assert_eq!(generated("saved_entry=2>1", true), "16/vmlinuz-1: n=1");
    assert_eq!(generated("saved_entry=1>1\nnext_entry=advanced", false), "16/vmlinuz-2: n=2");
    // GRUB looks for a bare id at the top level only.
    for missing in ["saved_entry=99", "saved_entry=linux-1"] {
        assert_eq!(generated(missing, false), generated("", false));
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
    assert_eq!(default_of(&files, true).unwrap(), "2/k: a b");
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
        let error = format!("{:#}", default_of(&[("1/grub.cfg", script)], false).unwrap_err());
        assert!(error.contains(problem), "{script}: {error}");
    }
}

#[test]
fn a_config_with_a_thousand_kernels_is_read() {
    let entry =
        &GENERATED[GENERATED.find("menuentry 'L").unwrap()..GENERATED.find("if [ $grub").unwrap()];
    let script = GENERATED.to_owned() + &entry.repeat(1000);
    assert!(default_of(&[("16/grub/grub.cfg", &script)], false).unwrap().contains("root=UUID"));
}

#[test]
fn variables_cannot_make_an_entry_huge() {
    let entry = format!("linux /k\noptions {}", "$a ".repeat(100));
    let script = format!("{} blscfg", "a=x$a$a;".repeat(20));
    let error = default_of(&[("1/grub.cfg", &script), ("1/loader/entries/a.conf", &entry)], false);
    assert!(format!("{:#}", error.unwrap_err()).contains("too large"));
}

#[test]
fn mutated_scripts_never_panic() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut outcomes = [0; 2];
    for _ in 0..300 {
        let mut script: Vec<char> = GENERATED.chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..script.len());
            script[at] = random.choice("{}$\"'\\;\n#é( ".chars().collect::<Vec<_>>()).unwrap();
        }
        let script: String = script.into_iter().collect();
        outcomes[usize::from(default_of(&[("1/grub.cfg", &script)], false).is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 0), "{outcomes:?}");
}
