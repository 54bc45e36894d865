//! Passwords and tokens, which no log line may hold.

use tinplate_rig::ActionRun;

use crate::fixture::Fixture;
use crate::process::finish;

/// Kernel arguments with `§` for a password: first as documented, then mistyped.
const ARGUMENTS: &[&str] = &[
    "netroot=iscsi:user:§@192.0.2.1::3260::iqn.2009-06.example:disk",
    "netroot=iscsi:user:§:reverse:§@[2001:db8::1]::::iqn.2009-06.example:disk",
    "root=iscsi:user:§@192.0.2.1::::iqn.2009-06.example:disk",
    "rd.iscsi.password=§",
    "rd.iscsi.in.password=§",
    "rd.iscsi.param=node.session.auth.password=§",
    "iscsi_password=§",
    "ISCSI_IN_PASSWORD=§",
    "root=cifs://user:§@192.0.2.1/share",
    "root=cifs://user:12/§@192.0.2.1/share",
    "cifspass=§",
    "rootflags=vers=3,username=user,password=§",
    "rootflags=user=user%§",
    "root=live:http://user:§@192.0.2.1/root.img",
    "inst.proxy=user:§@192.0.2.1:3128",
    "inst.vncpassword=§",
    "rootpw=§",
    "talos.environment=https_proxy=http://user:§@192.0.2.1:3128",
    "talos.config=http://192.0.2.1/config?token=§",
    "systemd.setenv=API_TOKEN=§",
    "netroot=iscsi:user:§:192.0.2.1::::iqn.2009-06.example:disk",
    "netroot=iscsi:user@§:192.0.2.1::::iqn.2009-06.example:disk",
    "netroot=iscsi://user:§@192.0.2.1::::iqn.2009-06.example:disk",
    "netroot=ISCSI;user:§@192.0.2.1::::iqn.2009-06.example:disk",
    "netroot=icsci:user:§@192.0.2.1::::iqn.2009-06.example:disk",
    "netroot:iscsi:user:§@192.0.2.1::::iqn.2009-06.example:disk",
    "netroot= iscsi:user:§@192.0.2.1::::iqn.2009-06.example:disk",
    "netroot=iscsi:user:§ §@192.0.2.1::::iqn.2009-06.example:disk",
    "netroot=\"iscsi:user:§ §@192.0.2.1::::iqn.2009-06.example:disk\"",
    "netroot=iscsi:user §@192.0.2.1::::iqn.2009-06.example:disk",
    "root=cifs://user: §@192.0.2.1/share",
    "root=cifs://first.last:2024/§@192.0.2.1/share",
    "inst.ks=http://user: §@192.0.2.1/ks.cfg",
    "inst.proxy=user: §@192.0.2.1:3128",
    "rd.iscsi.pasword=§",
    "rd.iscsi.psasword=§",
    "rd.iscsi.password:§",
    "rd.iscsi.password §",
    "rd.iscsi.password= §",
    "rd.iscsi.password =§",
    "rd.iscsi.password = §",
    "rd.iscsi.password=\"§ §\"",
    "rd.iscsi.password='§ §'",
    "\"rd.iscsi.password=§ §\"",
    "quiet,rd.iscsi.password=§",
    "root=cifs:/user:§@192.0.2.1/share",
    "inst.repo=http//user:§@192.0.2.1/os",
    // An `@` in these passwords would make the rest of them a valid host.
    "inst.repo=http://user:zqa#zqb/os",
    "netroot=iscsi:192.0.2.1@user:zqa/zqb::::iqn.2009-06.example:disk",
];

/// Each run of letters in a password starts with this, so that a leak of any piece shows.
const MARK: &str = "zq";

/// A password with the characters that separate other things.
fn password(random: &mut fastrand::Rng) -> String {
    let mut password = format!("{MARK}a");
    for _ in 0..random.usize(..4) {
        password.extend(random.choice(*b"@:/?#,=%&!+.").map(char::from));
        password += &format!("{MARK}{}", random.lowercase());
    }
    password
}

/// Runs an action with logs in JSON and in text. Each must hold `expected`, and nothing of the
/// password. `input` is for a failure's message.
fn assert_hidden(run: impl Fn() -> ActionRun, expected: &str, input: &str) {
    for text_logging in ["false", "true"] {
        let finished = finish(run().set("TEXT_LOGGING", text_logging));
        assert!(finished.log.contains(expected), "{input}\n{}", finished.log);
        assert!(!finished.log.contains(MARK), "{input}\n{}", finished.log);
    }
}

/// Makes the file `start`: a FAT filesystem with a GRUB menu.
fn make_disk(fixture: &Fixture) {
    fixture.put("grub/grub.cfg", "menuentry linux {\n  linux /vmlinuz quiet\n}\n");
    fixture.sh("echo kernel >vmlinuz; mkfs.fat -C start 256; mcopy -s -i start grub vmlinuz ::");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_password_in_a_kernel_argument_is_not_logged_however_it_is_mistyped() {
    let fixture = Fixture::new();
    make_disk(&fixture);
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        for form in ARGUMENTS {
            let line = format!("before=1 {} after=2", form.replace('§', &password(&mut random)));
            let bootargs = || {
                fixture.put("disk", fixture.get("start"));
                fixture.action("bootargs").set("DEST_DISK", "disk").set("CMD_LINE_APPEND", &line)
            };
            // GRUB cannot be given every quote, and the refusal must not tell the password either.
            let expected = if form.contains('\'') { "bootargs" } else { "before=1" };
            assert_hidden(bootargs, expected, &format!("seed {seed}: {line}"));
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_dry_run_of_kexec_does_not_show_a_password() {
    let fixture = Fixture::new();
    make_disk(&fixture);
    let mut random = fastrand::Rng::with_seed(4);
    for form in ARGUMENTS {
        let line = format!("before=1 {} after=2", form.replace('§', &password(&mut random)));
        let kexec = fixture.action("kexec").set("DRY_RUN", "true").set("BLOCK_DEVICE", "start");
        let finished = kexec.set("CMD_LINE_APPEND", &line).succeeds();
        // The last line is the dry run's result, which gives the command line as it is.
        let shown = finished.log.replace(finished.last_line(), "");
        assert!(shown.contains("before=1") && !shown.contains(MARK), "{line}\n{shown}");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_password_in_the_wrong_setting_is_not_repeated_by_an_error_or_a_warning() {
    let fixture = Fixture::new();
    make_disk(&fixture);
    let mut random = fastrand::Rng::with_seed(5);
    for form in ARGUMENTS {
        let value = form.replace('§', &password(&mut random));
        let kexec = || fixture.action("kexec").set("DRY_RUN", "true").set("BLOCK_DEVICE", "start");
        assert_hidden(|| kexec().set("WAIT_SECONDS", &value), "WAIT_SECONDS is not valid", &value);
        assert_hidden(|| kexec().set("BOOT_ENTRY", &value), "<hidden>", &value);
        let image =
            || fixture.action("image2disk").set("IMG_URL", "start").set("DEST_DISK", "start");
        assert_hidden(|| image().set("RETRY_DURATION_MINUTES", &value), "WARN", &value);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_password_that_a_list_cuts_in_two_is_not_repeated() {
    let fixture = Fixture::new();
    for value in [
        "http://user:zqa,zqb@127.0.0.1/",
        "user:zqa,zqb@127.0.0.1:1",
        "ftp://user:zqa zqb@127.0.0.1",
    ] {
        let wait = || fixture.action("wait-for-endpoint").set("ENDPOINT", value);
        assert_hidden(wait, "ENDPOINT is not valid", value);
    }
}
