//! writefile on real filesystems.

use tinplate_rig::ActionRun;
use tinplate_rig::scripted::{Reply, Server};

use super::host::Host;
use crate::fixture::Fixture;

impl Host<'_> {
    /// writefile, set to write `path` on the first disk.
    fn write_file(&self, path: &str) -> ActionRun {
        self.action("writefile").set("DEST_DISK", &self.disks[0].path).set("DEST_PATH", path)
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn contents_modes_and_owners_are_exactly_as_given() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("files/etc/secret", "old");
    let disk = host.attach_ext4("disk");
    host.sh_on(&disk, "chown 5:6 etc/secret; setfattr -n user.kept -v 1 etc/secret; setcap cap_net_raw=p etc/secret
            setfattr -n security.selinux -v etc_t etc; ln -s /../etc/secret link");
    let text = "  \u{feff}-a: '$b' \\n é\r\n\n";
    let run = host
        .write_file("/etc/new/deep/file")
        .set("CONTENTS", text)
        .set("MODE", "4777")
        .set("DIRMODE", "1777");
    run.set("UID", "1000").set("GID", "1001").set("FS_TYPE", "ext4").succeeds();
    let finished = host
        .write_file("/link")
        .set("CONTENTS", "hunter2")
        .set("MODE", "600")
        .set("UID", "-1")
        .succeeds();
    assert!(!finished.log.contains("hunter2"));
    host.write_file("/../empty").succeeds();
    host.assert_released(&disk);

    // The `x` keeps the text's leading spaces from being trimmed.
    assert_eq!(
        host.sh_on(&disk, "echo x; cat etc/new/deep/file etc/secret"),
        format!("x\n{text}hunter2")
    );
    let listing = host.sh_on(&disk, "stat -c '%n %a %u:%g' etc etc/new etc/new/deep/file etc/secret empty; getfattr -dm - etc/secret etc/new/deep/file");
    let expected = "etc 755 0:0\netc/new 1777 1000:1001\netc/new/deep/file 4777 1000:1001\netc/secret 600 5:6\nempty 644 0:0\n\
                        # file: etc/secret\nuser.kept=\"1\"\n\n# file: etc/new/deep/file\nsecurity.selinux=\"etc_t\"";
    assert_eq!(listing, expected);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_write_that_fails_leaves_the_old_file() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("files/file", "old");
    let disk = host.attach_ext4("disk");
    host.sh_on(&disk, "fallocate -l 20M ballast");
    host.put("large", vec![1; 15 << 20]);
    host.write_file("/file").set("CONTENTS_URL", "large").fails_with(&["/file", "No space left"]);
    host.write_file("/file/below").fails_with(&["Not a directory"]);
    assert_eq!(host.sh_on(&disk, "cat file; ls -A | xargs"), "oldballast file lost+found");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_content_is_synced_before_it_takes_the_name_and_the_filesystem_after() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let disk = host.attach_ext4("disk");
    let binary = tinplate_rig::paths::built("writefile").unwrap();
    let calls = host.sh(&format!(
        "DEST_DISK={disk} DEST_PATH=/a CONTENTS=b strace -o calls -e trace=fsync,syncfs,renameat,renameat2 {binary:?} >&2; grep -o '^[a-z]*' calls | xargs"
    ));
    assert_eq!(calls, "fsync renameat fsync syncfs");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn eks_anywheres_variables_work_or_are_an_error() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let disk = host.attach_ext4("disk");
    let server = Server::start(|request| match &*request.target {
        "/good/2009-04-04/user-data" => Reply::new(200, "[settings]"),
        "/unset/2009-04-04/user-data" => Reply::new(200, ""),
        "/busy/2009-04-04/user-data" => Reply::new(503, ""),
        _ => Reply::new(404, ""),
    })
    .unwrap();
    let from = |names: &[&str]| {
        host.write_file("/user-data.toml").set(
            "HEGEL_URLS",
            names.iter().map(|name| server.url(name)).collect::<Vec<_>>().join(","),
        )
    };
    from(&["busy", "absent", "good/", "unset"]).succeeds();
    assert_eq!(server.requests().len(), 3);
    from(&["absent"]).fails_with(&["none of HEGEL_URLS", "404"]);
    from(&["unset"]).fails_with(&["is empty"]);
    from(&["good"]).set("CONTENTS", "a").fails_with(&["only one of"]);
    host.write_file("/bootconfig.data").set("BOOTCONFIG_CONTENTS", "kernel {}\n").succeeds();
    for (name, value) in [
        ("STATIC_NETPLAN", "true"),
        ("STATIC_BOTTLEROCKET", "true"),
        ("IFNAME", "eth0"),
        ("DHCP_TIMEOUT", "90s"),
    ] {
        host.write_file("/net.toml").set(name, value).fails_with(&[name, "not supported"]);
    }
    let written = host.sh_on(
        &disk,
        "stat -c '%n %a' *.*; cat user-data.toml; od -An -tx1 bootconfig.data | tr -d ' \\n'",
    );
    // The text, padding, its length and checksum, and `#BOOTCONFIG`.
    let bootconfig = "6b65726e656c207b7d0a00000c000000a303000023424f4f54434f4e4649470a";
    assert_eq!(written, format!("bootconfig.data 644\nuser-data.toml 600\n[settings]{bootconfig}"));
}
