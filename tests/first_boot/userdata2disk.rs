//! What userdata2disk refuses, and the places that no shipped template leads it to.

use serde_json::{Value, json};
use tinplate_rig::scripted::{Reply, Server};

use super::host::{Host, MAC};
use super::layouts::{self, Partition};
use crate::fixture::Fixture;

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn empty_data_or_another_systems_is_refused_and_changes_nothing() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    layouts::ubuntu(host, "ubuntu");
    layouts::flatcar(host, "flatcar");
    layouts::bottlerocket(host, "bottlerocket", &["A"]);
    let [ubuntu, flatcar, bottlerocket] =
        ["ubuntu", "flatcar", "bottlerocket"].map(|name| host.attach(name));
    let checksums = || host.sh(&format!("cksum {ubuntu} {flatcar} {bottlerocket}"));
    let before = checksums();
    let unset = Server::start(|_| Reply::new(200, "")).unwrap();
    let url = unset.url("2009-04-04/user-data?hunter2");
    let finished = host
        .userdata2disk(&ubuntu, "")
        .set("USER_DATA_URL", url)
        .fails_with(&["is empty", "spec.userData"]);
    assert!(!finished.log.contains("hunter2"), "{}", finished.log);
    for (disk, user_data, cause) in [
        (
            &ubuntu,
            "version: v1alpha1\nmachine: {token: hunter2}",
            "a Talos machine config, and the system takes cloud-init",
        ),
        (&ubuntu, "<html>hunter2", "a web page"),
        (
            &ubuntu,
            "## template: jinja\n#cloud-config\nhunter2: '{{ ds.meta_data.local_ipv4 }}'",
            "ds.meta_data.local_ipv4, which the seed lacks",
        ),
        (&flatcar, "#cloud-config\npassword: hunter2", "the system takes Ignition"),
        (&bottlerocket, "{\"ignition\": \"hunter2\"}", "the system takes Bottlerocket's TOML"),
        (
            &bottlerocket,
            "#cloud-config\nwrite_files: [{path: /run/kubeadm/kubeadm.yaml, content: hunter2}]",
            "control-plane",
        ),
    ] {
        let finished = host.userdata2disk(disk, user_data).fails_with(&[cause]);
        assert!(!finished.log.contains("hunter2"), "{}", finished.log);
    }
    host.userdata2disk(&bottlerocket, "[settings]")
        .set("NODE_MAC", "")
        .fails_with(&["NODE_MAC must be set"]);
    host.userdata2disk(&ubuntu, "#!")
        .set("TARGET_OS", "flatcar")
        .fails_with(&["no OEM partition", "partition 16 (BOOT, ext4)"]);
    host.userdata2disk(&ubuntu, "#!")
        .set("NODE_GATEWAY", "192.0.2.1")
        .fails_with(&["needs NODE_ADDRESS"]);
    host.userdata2disk(&ubuntu, "#!")
        .set("CLOUD_INIT_DATASOURCE", "ec2")
        .fails_with(&["ends in /2009-04-04/user-data"]);
    assert_eq!(checksums(), before);

    host.userdata2disk(&bottlerocket, "[settings]").succeeds();
    assert_eq!(
        host.sh_on(&format!("{bottlerocket}p7"), "cat user-data.toml bootconfig.data"),
        "[settings]from the build"
    );
    host.sh_on(&format!("{ubuntu}p1"), "mv etc/cloud/cloud.cfg etc/os-release");
    host.userdata2disk(&ubuntu, "#!").fails_with(&["partition 1", "has no cloud-init"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_host_name_comes_from_the_metadata_service_if_there_is_one() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let _service = host.metadata_service("#!/bin/sh");
    layouts::ubuntu(host, "disk");
    let disk = host.attach("disk");
    let hostname = || {
        host.userdata2disk(&disk, "")
            .set("USER_DATA_URL", "http://192.0.2.1:7080/2009-04-04/user-data")
            .set("RETRY_ENABLED", "true")
            .succeeds();
        let meta_data: Value = host
            .sh_on(&format!("{disk}p1"), "cat var/lib/cloud/seed/nocloud/meta-data")
            .parse()
            .unwrap();
        meta_data["local-hostname"].clone()
    };
    assert_eq!(hostname(), "from-metadata");
    host.sh("rm -r 2009-04-04/meta-data");
    assert_eq!(hostname(), Value::Null);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_seed_follows_a_separate_var() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("root/etc/cloud/cloud.cfg", "");
    host.put("root/etc/fstab", "PARTLABEL=var /var ext4 defaults 0 2");
    layouts::write_disk(
        host,
        "disk",
        &[
            Partition::new(1, 8).filled_by("mke2fs -q -t ext4 -d root part"),
            Partition::new(2, 8).named("var").filled_by("mke2fs -q -t ext4 part"),
        ],
    );
    let disk = host.attach("disk");
    host.userdata2disk(&disk, "#!/bin/sh\r\necho PROVIDER_ID\r\n")
        .set("PROVIDER_ID", "tinkerbell://a/b")
        .succeeds();
    assert_eq!(
        host.sh_on(&format!("{disk}p2"), "cat lib/cloud/seed/nocloud/user-data"),
        "#!/bin/sh\necho tinkerbell://a/b"
    );
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn talos_gets_one_cidata_partition_that_other_tools_can_read() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.make_talos_disk("disk");
    let disk = host.attach("disk");
    let entries = || host.sh(&format!("sfdisk --dump {disk} | grep -o 'start=.*'"));
    let before = entries();
    let config = "version: v1alpha1\nmachine:\n  type: worker";
    host.userdata2disk(&disk, config).fails_with(&["not nocloud", "talos.config="]);
    host.action("bootargs")
        .set("DEST_DISK", &disk)
        .set("CMD_LINE_APPEND", "talos.platform=nocloud")
        .succeeds();
    host.userdata2disk(&disk, "#cloud-config").fails_with(&["takes a Talos machine config"]);
    assert_eq!(entries(), before);

    let read = |name: &str| host.sh(&format!("mcopy -i {disk}p5 ::{name} -"));
    let with_id = |text: &str| {
        host.userdata2disk(&disk, text)
            .set("NODE_HOSTNAME", "node1")
            .set("PROVIDER_ID", "tinkerbell://a/b")
    };
    let earlier =
        with_id(&format!("{config}\n  kubelet: {{extraArgs: {{provider-id: PROVIDER_ID}}}}"))
            .set("NODE_MAC", "")
            .succeeds();
    assert!(!earlier.log.contains("kubelet"), "{}", earlier.log);
    assert!(read("user-data").ends_with("{provider-id: tinkerbell://a/b}}"));
    // Without this file Talos would not apply the host name.
    assert_eq!(read("network-config").parse::<Value>().unwrap(), json!({"version": 2}));
    with_id(config).succeeds().assert_logged(&["the kubelet will not get PROVIDER_ID"]);
    let added = entries().strip_prefix(&before).unwrap().trim().to_owned();
    assert!(
        added.lines().count() == 1
            && added.contains(" 4308992,")
            && added.ends_with("name=\"CIDATA\""),
        "{added}"
    );
    assert!(host.sh(&format!("sgdisk -v {disk}")).starts_with("No problems found"));
    assert_eq!(
        host.sh(&format!("fsck.fat -n {disk}p5 >&2; blkid -p -o value -s LABEL {disk}p5")),
        "CIDATA"
    );
    assert_eq!(read("user-data"), config);
    let meta_data: Value = read("meta-data").parse().unwrap();
    assert_eq!(
        [&meta_data["local-hostname"], &meta_data["provider-id"]],
        [&json!("node1"), &json!("tinkerbell://a/b")]
    );
    assert!(read("network-config").contains(MAC));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_talos_that_has_saved_a_config_gets_a_warning() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("saved/config.yaml", "");
    for (name, fill, has_booted) in [
        ("blank", "", false),
        ("empty", "mke2fs -q -t ext4 part", false),
        ("configured", "mke2fs -q -t ext4 -d saved part", true),
        ("encrypted", r"printf 'LUKS\xba\xbe' | dd of=part conv=notrunc", true),
    ] {
        layouts::write_disk(
            host,
            name,
            &[
                Partition::new(1, 1).named("EFI").of_type(layouts::EFI_SYSTEM),
                Partition::new(4, 1).named("META"),
                Partition::new(5, 8).named("STATE").filled_by(fill),
            ],
        );
        host.sh(&format!("truncate -s 64M {name}"));
        let disk = host.attach(name);
        let log = host.userdata2disk(&disk, "version: v1alpha1\nmachine: {}").succeeds().log;
        assert_eq!(log.contains("has booted before"), has_booted, "{name}: {log}");
    }
}

/// The action is static, and its /dev has only the disks and null.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn new_partitions_get_identifiers_of_their_own_without_dev_urandom() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    layouts::write_disk(
        host,
        "image",
        &[
            Partition::new(1, 1).named("EFI").of_type(layouts::EFI_SYSTEM),
            Partition::new(4, 1).named("META"),
        ],
    );
    let [first, second] = ["first", "second"].map(|name| {
        host.sh(&format!("cp image {name}; truncate -s 64M {name}"));
        let disk = host.attach(name);
        host.userdata2disk(&disk, "version: v1alpha1\nmachine: {}").succeeds();
        disk
    });
    let partition_guid = |disk| host.sh(&format!("partx -g -o UUID -n 5 {disk}"));
    assert_ne!(partition_guid(&first), partition_guid(&second));
    let volume_id = |disk| host.sh(&format!("blkid -p -o value -s UUID {disk}p5"));
    assert_ne!(volume_id(&first), volume_id(&second));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_older_talos_keeps_room_to_grow_and_a_full_disk_is_refused() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    layouts::write_disk(
        host,
        "full",
        &[
            Partition::new(1, 1).named("EFI").of_type(layouts::EFI_SYSTEM),
            Partition::new(4, 1).named("META"),
            Partition::new(6, 1).named("EPHEMERAL"),
        ],
    );
    host.sh("cp full roomy; truncate -s 100M roomy");
    let full = host.attach("full");
    let roomy = host.attach("roomy");
    let config = "version: v1alpha1\nmachine: {}";
    host.userdata2disk(&full, config).fails_with(&["less than 32 MiB free"]);
    host.userdata2disk(&roomy, config).succeeds();
    // The new partition is at the disk's end, so that EPHEMERAL can still grow. A MiB is 2048
    // sectors.
    assert_eq!(host.sh(&format!("partx -g -o START -n 7 {roomy}")), (67 * 2048).to_string());
    assert!(host.sh(&format!("sgdisk -v {roomy}")).starts_with("No problems found"));
}
