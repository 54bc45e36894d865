//! The shipped templates, on disks with their systems' layouts. Debian's is among cloud-init's
//! tests.

use serde_json::{Value, json};

use super::host::{Host, MAC};
use super::layouts::{self, Partition};
use super::workflow::shipped;
use crate::fixture::Fixture;

const TOML: &str = "# mine\n[settings.kubernetes]\nbootstrap-token = \"hunter2\"\n";

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_ubuntu_template_seeds_the_root_and_boots_from_the_boot_partition() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let user_data = "#cloud-config\npassword: hunter2\n";
    let _service = host.metadata_service(user_data);
    layouts::ubuntu(host, "raw");
    host.sh("qemu-img convert -c -O qcow2 raw ubuntu.img; truncate -s 64M disk");
    let disk = host.attach("disk");
    let steps = host.run_template(&shipped("ubuntu", "ubuntu.img"));
    assert_eq!(steps[2].last_record()["cmdline"], "root=LABEL=cloudimg-rootfs ro");
    assert!(steps.iter().all(|step| !step.log.contains("hunter2")));

    let seed = |script: &str| {
        host.sh_on(&format!("{disk}p1"), &format!("cd var/lib/cloud/seed/nocloud; {script}"))
    };
    assert_eq!(seed("cat user-data; stat -c %a user-data"), format!("{user_data}600"));
    let meta_data: Value = seed("cat meta-data").parse().unwrap();
    assert_eq!(
        meta_data,
        json!({"instance-id": MAC, "local-hostname": "node1", "hostname": "node1"})
    );
    let network: Value = seed("cat network-config").parse().unwrap();
    assert_eq!(
        network["ethernets"]["primary"],
        json!({"match": {"macaddress": MAC}, "dhcp4": true})
    );
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_flatcar_template_leaves_a_config_that_ignition_accepts() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let unit = json!({"name": "a.service", "contents": "[Service]\nExecStart=/bin/a"});
    let _service = host.metadata_service(
        &json!({"ignition": {"version": "3.3.0"}, "systemd": {"units": [unit]}}).to_string(),
    );
    layouts::flatcar(host, "image.bin");
    host.sh("bzip2 image.bin; truncate -s 64M disk");
    let disk = host.attach("disk");
    let steps = host.run_template(&shipped("flatcar", "image.bin.bz2"));
    steps[1].assert_logged(&["found Flatcar", "partition 6 (OEM, btrfs)"]);
    assert!(!steps[1].log.contains("WARN"), "{}", steps[1].log);
    steps[2].assert_logged(&["dry run"]);

    let config: Value = host
        .sh_on(&format!("{disk}p6"), "ignition-validate config.ign >&2; cat config.ign")
        .parse()
        .unwrap();
    assert_eq!(config["systemd"]["units"], json!([unit]));
    let paths = [0, 1].map(|index| &config["storage"]["files"][index]["path"]);
    assert_eq!(paths, ["/etc/hostname", "/etc/systemd/network/10-tinplate.network"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_bottlerocket_template_writes_only_the_private_partition_of_the_first_disk() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let _service = host.metadata_service(TOML);
    layouts::bottlerocket(host, "os.img", &["A", "B"]);
    host.sh("lz4 -9 os.img os.img.lz4; truncate -s 32M disk spare");
    let disk = host.attach("disk");
    let spare = host.attach("spare");
    assert_eq!(host.run_template(&shipped("bottlerocket", "os.img.lz4")).len(), 3);

    let private = |script| host.sh_on(&format!("{disk}p12"), script);
    let added =
        "provider-id = \"tinkerbell://rack/node1\"\n\n[settings.network]\nhostname = \"node1\"\n";
    assert_eq!(
        private("cat user-data.toml; stat -c %a user-data.toml"),
        format!("{TOML}{added}600")
    );
    assert_eq!(
        private("cat net.toml"),
        format!("version = 3\n\n[\"{MAC}\"]\nprimary = true\ndhcp4 = true")
    );
    assert_eq!(
        private("head -n 1 bootconfig.data; tail -c 12 bootconfig.data"),
        "kernel.console = \"tty0\", \"ttyS0,115200n8\"\n#BOOTCONFIG"
    );
    // The eleven partitions before the private one are as in the image, and the spare is blank.
    host.sh(&format!("cmp -i 1M -n 11M os.img {disk}; cmp -n 32M /dev/zero {spare}"));
    let entries = |name: &str| host.sh(&format!("sfdisk --dump {name} | grep -o 'start=.*'"));
    assert_eq!(entries(&disk), entries("os.img"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_bottlerocket_template_takes_a_data_image_and_a_variant_with_one_bank() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let _service = host.metadata_service(TOML);
    layouts::bottlerocket(host, "os.img", &["A"]);
    layouts::write_disk(
        host,
        "data.img",
        &[Partition::new(1, 8)
            .of_type(layouts::BOTTLEROCKET_DATA)
            .filled_by("mke2fs -q -t ext4 part")],
    );
    host.sh("gzip os.img; lz4 data.img data.img.lz4; truncate -s 32M disk second");
    let disk = host.attach("disk");
    let second = host.attach("second");
    // The template has an empty variable for the URL of the data image.
    let template = shipped("bottlerocket", "os.img.gz")
        .replace(r#":= """#, r#":= "http://192.0.2.1:7080/data.img.lz4""#);
    assert_eq!(host.run_template(&template).len(), 4);
    assert!(host.sh_on(&format!("{disk}p7"), "cat user-data.toml").starts_with(TOML));
    host.sh(&format!("cmp -i 1M -n 8M data.img {second}"));
}
