//! cexec in a target made of BusyBox.

use super::host::Host;
use super::layouts::{self, Partition};
use crate::fixture::Fixture;
use crate::poll::wait_until;

/// Every name, type, mode, link and content, but no times.
const STATE: &str = "find . -printf '%p %y %m %l\\n' | sort; find etc -type f -exec cat {} +";

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn names_resolve_and_resolv_conf_is_restored_also_after_sigterm() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.isolate().unwrap();
    let config = "no-resolv\nno-hosts\nbind-interfaces\nlisten-address=192.0.2.7\naddress=/mirror.test/192.0.2.99\nlocal=/test/\n";
    host.put("dnsmasq.conf", config);
    let mut server = host.shell("exec dnsmasq --no-daemon --conf-file=dnsmasq.conf 2>dnsmasq.out");
    let _server = tinplate_vm::process::Tethered::spawn(&mut server).unwrap();
    wait_until("dnsmasq has started", || host.run("grep -q started dnsmasq.out").is_ok());
    host.put("resolv.conf", "nameserver 192.0.2.7\n");
    host.busybox_system();
    let disk = host.attach_ext4("disk");
    let look_up = "su user -c 'nslookup -type=a mirror.test'";
    // Commands that make etc/resolv.conf: nothing, a file, and two links that dangle.
    for original in [
        "true",
        "echo nameserver 192.0.2.8 >",
        "ln -s ../run/systemd/resolve/stub.conf",
        "ln -s /var/lib/gone/resolv.conf",
    ] {
        let before = host
            .sh_on(&disk, &format!("rm -f etc/resolv.conf; {original} etc/resolv.conf; {STATE}"));
        host.in_chroot(&disk, look_up).succeeds().assert_logged(&["192.0.2.99"]);
        // The action is the first process of its namespace.
        let stopped =
            host.in_chroot(&disk, &format!("{look_up}; echo >/etc/resolv.conf; kill 1; sleep 600"));
        let finished =
            stopped.set("UPDATE_RESOLV_CONF", "true").fails_with(&["stopped by SIGTERM"]);
        finished.assert_logged(&["192.0.2.99"]);
        host.assert_released(&disk);
        assert_eq!(host.sh_on(&disk, STATE), before, "{original}");
    }

    assert!(!host.in_chroot(&disk, "true").succeeds().log.contains("not kept"));
    // A change is kept only if the command line names the file. This one hides the name.
    let unseen =
        host.in_chroot(&disk, "name=resolv; echo search test >>/etc/$name.conf").succeeds();
    unseen.assert_logged(&["change to /etc/resolv.conf is not kept"]);
    let own = "rm /etc/resolv.conf; echo nameserver 192.0.2.9 >/etc/resolv.conf";
    host.in_chroot(&disk, own).succeeds();
    let untouched =
        host.in_chroot(&disk, "cat /etc/res*").set("UPDATE_RESOLV_CONF", "false").succeeds();
    untouched.assert_logged(&["nameserver 192.0.2.9"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_chroot_has_devices_and_the_other_mounts_and_nothing_stays() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.busybox_system();
    host.put("files/etc/fstab", "LABEL=log /var/log ext4\nLABEL=root / ext4\nLABEL=gone /data ext4\nPARTLABEL=boot /boot auto defaults\n/var/log /logs none bind\n");
    host.sh("mkdir files/boot");
    layouts::write_disk(
        host,
        "disk",
        &[
            Partition::new(1, 8).named("boot").filled_by("mke2fs -q -t ext4 part"),
            Partition::new(2, 16).filled_by("mke2fs -q -t ext4 -L root -d files part"),
            Partition::new(3, 8).filled_by("mke2fs -q -t ext4 -L log part"),
        ],
    );
    let disk = host.attach("disk");
    let [boot, root, log] = [1, 2, 3].map(|number| format!("{disk}p{number}"));
    let before = host.sh_on(&root, STATE);
    let script = format!(
        "su user -c 'set -e; echo >/dev/null; head -c 1 /dev/urandom >/dev/shm/a; exec 3<>/dev/ptmx; ls /dev/pts/0 /dev/fd/3'
             test -b {disk} -a -d /sys/class -a -d /run/lock -a -e /proc/self
             echo $GREETING >/boot/a; echo b >/logs/b; cd /boot; setsid sleep 600 &"
    );
    let finished = host.in_chroot(&root, &script).set("GREETING", "hello").succeeds();
    finished.assert_logged(&[
        "/data in fstab is not mounted",
        "/dev/pts/0",
        "ending what is still running",
    ]);
    for device in [&boot, &root, &log] {
        host.assert_released(device);
    }
    assert_eq!(host.sh_on(&boot, "cat a"), "hello");
    assert_eq!(host.sh_on(&log, "cat b"), "b");
    assert_eq!(host.sh_on(&root, STATE), before);

    host.in_chroot(&root, &format!("mount -t ext4 {boot} /boot; test -e /boot/a")).succeeds();
    host.assert_released(&boot);
    host.in_chroot(&root, "test ! -e /boot/a").set("MOUNT_FSTAB", "false").succeeds();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_rbind_brings_its_mounts_along_and_a_bind_without_a_source_is_not_in_the_way() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.busybox_system();
    host.put(
        "files/etc/fstab",
        "/gone /new none bind\n/var /srv none rbind\nLABEL=log /var/log ext4\n",
    );
    layouts::write_disk(
        host,
        "disk",
        &[
            Partition::new(1, 16).filled_by("mke2fs -q -t ext4 -d files part"),
            Partition::new(2, 8).filled_by("mke2fs -q -t ext4 -L log part"),
        ],
    );
    let disk = host.attach("disk");
    let [root, log] = [1, 2].map(|number| format!("{disk}p{number}"));
    let finished = host.in_chroot(&root, "echo a >/srv/log/a; mkdir /new").succeeds();
    finished.assert_logged(&["/new in fstab is not mounted", "mounted /var on /srv"]);
    host.assert_released(&root);
    host.assert_released(&log);
    assert_eq!(host.sh_on(&log, "cat a"), "a");
    assert_eq!(host.sh_on(&root, "ls | xargs"), "bin etc lost+found new");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_bind_from_deep_in_the_tree_does_not_hide_the_filesystem_that_is_mounted_on_it() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.busybox_system();
    host.sh("mkdir -p files/srv/all/home/user");
    host.put("files/etc/fstab", "/srv/all/home /home none bind\nLABEL=user /home/user ext4\n");
    layouts::write_disk(
        host,
        "disk",
        &[
            Partition::new(1, 16).filled_by("mke2fs -q -t ext4 -d files part"),
            Partition::new(2, 8).filled_by("mke2fs -q -t ext4 -L user part"),
        ],
    );
    let disk = host.attach("disk");
    host.in_chroot(&format!("{disk}p1"), "echo a >/home/user/a").succeeds();
    assert_eq!(host.sh_on(&format!("{disk}p2"), "cat a"), "a");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn sigterm_reaches_the_command_and_one_that_ignores_it_is_killed() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.busybox_system();
    let disk = host.attach_ext4("disk");
    // The child ignores SIGTERM, and the shell notes it. Once both traps are set, `kill 1` stops
    // the action, which is the first process of its namespace. The sleeps only keep the two alive.
    let script = "(trap '' TERM; touch /deaf; sleep 600) & trap 'echo heard >/note; exit' TERM
                      until [ -e /deaf ]; do :; done; kill 1; sleep 600 & wait";
    host.in_chroot(&disk, script).fails_with(&["stopped by SIGTERM"]);
    host.assert_released(&disk);
    assert_eq!(host.sh_on(&disk, "cat note; ls | xargs"), "heard\nbin deaf etc lost+found note");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn commands_run_in_order_until_one_fails_and_are_not_logged() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.busybox_system();
    let disk = host.attach_ext4("disk");
    let plain = |line| host.in_chroot(&disk, line).set("DEFAULT_INTERPRETER", "");
    let finished = plain("touch  /hunter2; touch /b ; false; touch /c;")
        .fails_with(&["false exited with status 1"]);
    assert!(!finished.log.contains("hunter2"), "{}", finished.log);
    plain("absent").fails_with(&["cannot run absent", "the target has it"]);
    plain("touch /d").set("CHROOT", "n").fails_with(&["CHROOT=y"]);
    // JSON_OUTOUT is upstream's spelling.
    let outside = plain("/mountAction/bin/touch /mountAction/e")
        .set("CHROOT", "")
        .set("JSON_OUTOUT", "false")
        .succeeds();
    assert!(outside.log.starts_with("INFO"), "{}", outside.log);
    assert_eq!(host.sh_on(&disk, "ls | xargs"), "b bin e etc hunter2 lost+found");
}
