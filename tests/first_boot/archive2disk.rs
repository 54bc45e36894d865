//! archive2disk against GNU tar.

use tinplate_rig::ActionRun;
use tinplate_rig::scripted::{Reply, Server};

use super::host::Host;
use crate::fixture::Fixture;

/// A tree with one of everything. The capability's bytes, like every ACL, hold a newline.
const TREE: &str = r#"
    mkdir -p tree/{bin,tmp,dev,etc,shared,locked} && cd tree
    echo shell >bin/sh; ln bin/sh bin/hard; ln -s sh bin/soft; ln -s /nowhere dangling; chown -h 7:8 dangling
    echo ping >bin/ping; chown 1000:1000 bin/ping; chmod 6755 bin/ping; setcap cap_dac_override,cap_fowner=ep bin/ping
    chmod 1777 tmp; mknod dev/null c 1 3; mknod -m 640 dev/block b 240 70000; mkfifo dev/pipe
    echo a >etc/$(printf 'n%.0s' {1..120}); ln -s $(printf 't%.0s' {1..120}) etc/long; echo b >$'etc/caf\xe9\nname'
    echo c >etc/far; chown 3000000:3000001 etc/far; touch -d '1960-01-01 00:00:00.25' etc/far
    setfattr -n user.a=b -v 0x000aff etc/far; setfattr -n user.empty etc/far; setfattr -h -n trusted.link -v 1 bin/soft
    echo d | tee shared/plain >shared/early; setfacl -m u:4242:rw shared/early; setfacl -d -m g:4343:rx shared; chmod g+s shared
    touch locked/empty; chmod 500 locked
    for at in 1 3 5 7 9 11; do echo data | dd of=holes bs=1M seek=$at conv=notrunc; done; truncate -s 40M holes
"#;

/// All that can be known of a tree, apart from access times.
const LISTING: &str = r"
    list() { find . -path ./lost+found -prune -o $@ -print0 | sort -z; }
    list | xargs -0 stat -c '%N %F %a %u:%g %h %t,%T %.9Y'; list -type f | xargs -0 cksum
    find . -type f -printf '%p %S\n' | awk '$NF < 0.5 {print $1, has_holes}' has_holes=sparse | sort
    list | xargs -0 getfattr -h -d -m - -e hex";

/// GNU tar, set to keep all that archive2disk keeps.
const GNU_TAR: &str = "tar --numeric-owner --xattrs --xattrs-include='*' --acls --keep-directory-symlink --delay-directory-restore -xpf";

impl Host<'_> {
    /// archive2disk, set to check `archive` and unpack it on `device`.
    fn unpack(&self, archive: &str, device: &str) -> ActionRun {
        let checksum = format!("sha256:{}", self.sha256(archive));
        let run = self.action("archive2disk").set("ARCHIVE_URL", archive).set("DEST_DISK", device);
        run.set("TARFILE_CHECKSUM", checksum).set("ARCHIVE_TYPE", "targz").set("FS_TYPE", "ext4")
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_tar_dialect_unpacks_to_what_gnu_tar_makes_even_when_repeated() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.sh(TREE);
    let ours = host.attach_ext4("ours");
    let theirs = host.attach_ext4("theirs");
    // `feature` is in the listing only if the archive holds what the dialect is here for.
    for (name, pack, feature) in [
        (
            "all",
            "tar --xattrs --xattrs-include='*' --acls --sparse",
            "security.capability=0x010000020a",
        ),
        ("gnu", "tar --format gnu --sparse", "3000000:3000001"),
        ("acls", "tar --acls --sparse-version 0.0", "system.posix_acl_default"),
        (
            "old-sparse",
            "tar --format pax --sparse-version 0.1 --pax-option comment=global",
            "-315619199.75",
        ),
        (
            "bsd",
            "bsdtar --format pax --acls --xattrs --options xattrheader=SCHILY --exclude 'far' --exclude 'caf*'",
            "system.posix_acl_access",
        ),
    ] {
        host.sh(&format!("TZ=UTC {pack} -cf {name}.tar -C tree ."));
        for _ in 0..2 {
            host.unpack(&format!("{name}.tar"), &ours)
                .set("DEST_PATH", format!("/{name}"))
                .succeeds();
        }
        let expected = host.sh_on(
            &theirs,
            &format!("mkdir {name}; cd {name}; {GNU_TAR} ../../{name}.tar; {LISTING}"),
        );
        assert!(
            expected.contains(feature) && expected.contains("./holes sparse"),
            "{name}: {expected}"
        );
        let made = host.sh_on(&ours, &format!("cd {name}; {LISTING}"));
        let differences: Vec<_> =
            made.lines().zip(expected.lines()).filter(|(ours, theirs)| ours != theirs).collect();
        assert!(made == expected, "{name}: {differences:#?}");
    }
    host.assert_released(&ours);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn nothing_lands_outside_the_target() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("files/etc/passwd", "original");
    host.put("files/usr/lib/old", "");
    host.put("outside/file", "original");
    host.sh("ln -s usr/lib files/lib; mkdir -p a/lib; echo new | tee a/x >a/lib/new; ln a/x a/y
            ln -s /work/outside a/absolute; ln -s ../../../../../../../work/outside a/climbing; ln -s /etc a/system; ln -s /etc/passwd a/replaced");
    let disk = host.attach_ext4("disk");
    // Each takes links from `a`, and then the file x under other names.
    let archive = |name: &str, links: &str, names: &[&str]| {
        host.sh(&format!("tar -cf {name} -C a {links}"));
        for new_name in names {
            host.sh(&format!("tar -Prf {name} -C a --transform 's,x,{new_name},' x"));
        }
    };
    // Links resolve as they will on the booted system, so even /work/outside is on the target.
    archive(
        "root.tar",
        "lib absolute climbing replaced",
        &["../x", "absolute/file", "climbing/other", "/work/outside/third", "replaced"],
    );
    host.unpack("root.tar", &disk).succeeds().assert_logged(&["../x is left out"]);
    archive("below.tar", "system", &["system/passwd"]);
    host.unpack("below.tar", &disk)
        .set("DEST_PATH", "/opt")
        .fails_with(&["system/passwd", "leads out of DEST_PATH"]);
    // `RS` rewrites only the hard link's target.
    host.sh("tar -Pcf hard.tar -C a --transform 's,x,../etc/passwd,RS' x y");
    host.unpack("hard.tar", &disk).set("DEST_PATH", "/opt").fails_with(&["leads out of DEST_PATH"]);

    assert_eq!(host.sh("ls outside; cat outside/file"), "file\noriginal");
    let found = host.sh_on(&disk, "find . -type f | sort | xargs; readlink lib; cat etc/passwd");
    let files = "./etc/passwd ./opt/x ./replaced ./usr/lib/new ./usr/lib/old ./work/outside/file ./work/outside/other ./work/outside/third";
    assert_eq!(found, format!("{files}\nusr/lib\noriginal"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_hard_link_before_its_file_gets_the_new_content_over_an_old_one() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let disk = host.attach_ext4("disk");
    for content in ["old", "new"] {
        host.put("tree/file", content);
        // The link's header is the third block, and moves to the front.
        host.sh("ln -f tree/file tree/link; tar -cf a.tar -C tree file link
                (dd if=a.tar skip=2 count=1; head -c 1024 a.tar; head -c 1024 /dev/zero) >early.tar");
        host.unpack("early.tar", &disk).succeeds();
        assert_eq!(host.sh_on(&disk, "stat -c %h file; cat link"), format!("2\n{content}"));
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_codec_is_read_and_each_of_three_digests_is_taken() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("tree/file", "content");
    host.sh("tar -cf a.tar -C tree file");
    let disk = host.attach_ext4("disk");
    for codec in ["gzip", "zstd", "xz", "bzip2", "lz4"] {
        host.sh(&format!("(head -c 700 a.tar | {codec}; tail -c +701 a.tar | {codec}) >packed"));
        host.unpack("packed", &disk).set("DEST_PATH", codec).succeeds();
    }
    // The last is upstream's: a header, one block of data and the two closing blocks.
    for (name, digest) in
        [("whole", "sha512sum <a.tar"), ("closed", "head -c 2048 a.tar | sha384sum")]
    {
        let checksum = host.sh(&format!("{digest} | cut -d ' ' -f 1"));
        host.unpack("packed", &disk)
            .set("DEST_PATH", name)
            .set("TARFILE_CHECKSUM", checksum)
            .succeeds();
    }

    // The first request is cut, and the second resumes it.
    let packed = host.get("packed");
    let server = Server::start(move |request| {
        let reply = Reply::ranged(request, &packed, Some("\"a\""));
        if request.header("range").is_none() { reply.cut_after(40) } else { reply }
    })
    .unwrap();
    let finished = host
        .unpack("packed", &disk)
        .set("ARCHIVE_URL", server.url("a?hunter2"))
        .set("DEST_PATH", "cut")
        .succeeds();
    assert!(!finished.log.contains("hunter2"), "{}", finished.log);
    // One copy for each of five codecs, two digests and the resumed download.
    assert_eq!(host.sh_on(&disk, "grep -lx content */file | wc -l"), "8");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_wrong_or_cut_archive_is_an_error_and_with_a_checksum_changes_nothing() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("tree/file", "content");
    host.put("tree/large", vec![1; 40 << 20]);
    host.sh("tar -cf a.tar -C tree file; head -c 1024 a.tar >cut.tar; gzip <a.tar | head -c -4 >cut.tgz; echo '<html>' >page; tar -czf large.tgz -C tree large");
    let disk = host.attach_ext4("disk");
    let wrong = || host.unpack("a.tar", &disk).set("TARFILE_CHECKSUM", "0".repeat(64));
    wrong().fails_with(&["checksum mismatch", "nothing was unpacked"]);
    host.unpack("a.tar", &disk)
        .set("TARFILE_CHECKSUM", "")
        .fails_with(&["TARFILE_CHECKSUM must be set"]);
    host.unpack("cut.tgz", &disk).fails_with(&["truncated"]);
    host.unpack("page", &disk).fails_with(&["not a tar"]);
    assert_eq!(host.sh_on(&disk, "ls"), "lost+found");

    let unchecked = |run: ActionRun| run.set("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION", "true");
    unchecked(wrong()).succeeds();
    unchecked(host.unpack("cut.tar", &disk)).fails_with(&["truncated"]);
    host.unpack("large.tgz", &disk).fails_with(&["cannot create large", "larger filesystem"]);
}

/// A pax archive of one file and one link, each with attributes that cannot all be stored.
const AWKWARD: &str = r#"
    mkdir tree; echo content >tree/file; ln -s file tree/link
    text() { head -c $1 /dev/zero | tr '\0' x; }
    tar -cf awkward.tar -C tree --format pax --pax-option "SCHILY.xattr.user.small:=1" \
        --pax-option "SCHILY.xattr.user.large:=$(text 8000)" --pax-option "SCHILY.xattr.user.huge:=$(text 70000)" \
        --pax-option "SCHILY.xattr.user.$(text 300):=1" --pax-option "SCHILY.xattr.security.capability:=invalid" \
        --pax-option "SCHILY.xattr.com.apple.quarantine:=1" file link
    acl() { tar -rf awkward.tar -C tree --format pax --transform "s/file/$1/" \
        --pax-option "SCHILY.acl.access:=$(printf 'user::rw-\ngroup::r--\nmask::r--\nother::r--\n'; printf 'user:%s:r--\n' ${@:2})" file; }
    acl crowded $(seq 5000 6500); acl stranger no-such-user
"#;

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn attributes_that_cannot_be_stored_are_left_out_with_a_warning_as_gnu_tar_does() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.sh(AWKWARD);
    let ours = host.attach_ext4("ours");
    let theirs = host.attach_ext4("theirs");
    let finished = host.unpack("awkward.tar", &ours).set("DEST_PATH", "/top").succeeds();
    for loss in [
        "file is without user.large, which cannot be stored here (too large)",
        "without user.huge",
        "link is without user.small",
        "without security.capability",
        "crowded is without system.posix_acl_access",
        "stranger is without system.posix_acl_access (its ACL names no-such-user",
    ] {
        finished.assert_logged(&["WARN", loss]);
    }
    // The archive has no entry for the directory, whose time is therefore that of the run.
    let listing = format!("touch -d @0 .; {LISTING}");
    let script = format!("mkdir top; cd top; {GNU_TAR} ../../awkward.tar; {listing}");
    let expected = host.sh_on(&theirs, &script);
    assert!(expected.contains("user.small=0x31"), "{expected}");
    assert_eq!(host.sh_on(&ours, &format!("cd top; {listing}")), expected);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_attribute_that_a_full_disk_has_no_room_for_is_an_error() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    // The file is empty, and the attribute needs a block of its own.
    host.sh("touch file; tar -cf a.tar --format pax --pax-option SCHILY.xattr.user.a:=$(printf %03000d 0) file");
    let disk = host.attach_ext4("disk");
    // A sync frees blocks that ext4 had only reserved, so the filling goes on until none is left.
    host.sh_on(&disk, "cat /dev/zero >filler || sync -f .; while head -c 4096 /dev/zero >>filler; do sync -f .; done");
    host.unpack("a.tar", &disk).fails_with(&["cannot set user.a", "larger filesystem"]);
    host.sh_on(&disk, "rm filler");
    assert!(!host.unpack("a.tar", &disk).succeeds().log.contains("WARN"));
}
