//! A real Debian whose root is a logical volume, from a blank machine to cloud-init.

use tinplate_rig::{lvm_image, needs};

use crate::fixture::Fixture;
use crate::{checkout, run_in_vm};

/// The USB stick is smaller, and so is one SATA disk, which spins. The other is larger.
const RULE: &str = "type=ssd&size>=1G&pick=smallest";
const DRIVES: [&str; 4] = [
    "bus=sata,size=1100M,rotation=7200",
    "bus=sata,size=4G,rotation=ssd",
    "bus=usb,size=1200M",
    "bus=nvme,size=2G,serial=wanted",
];

/// lvs sees the volumes only if the image's system.devices has gone.
const USER_DATA: &str = r#"#cloud-config
bootcmd:
- echo "user data on $(hostname), started by $(cat /proc/1/comm)"
- echo mounted $(findmnt -no SOURCE /) $(findmnt -no SOURCE /var)
- echo lvm sees $(lvs --noheadings -o lv_full_name,seg_count) on $(cat /sys/block/nvme0n1/device/serial)
- echo end of the report
"#;

/// The template for RHEL's family has all the steps of Debian's, and one for LVM.
#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn debian_on_lvm_is_imaged_given_user_data_and_booted_on_the_disk_that_a_rule_picks() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let image = lvm_image::image().unwrap();
    let shipped = checkout::read("templates/rocky.yaml");
    let template = shipped.replace("{{ index .Hardware.Disks 0 }}", RULE);
    assert!(!template.contains(".Disks"));
    let dhcp = serde_json::json!({
        "mac": "02:00:00:00:00:07",
        "hostname": "node1",
        "ip": {"address": "192.0.2.7", "netmask": "255.255.255.0"},
    });
    let spec = serde_json::json!({"interfaces": [{"dhcp": dhcp}], "userData": USER_DATA});
    fixture.put("hardware.json", serde_json::json!({"kind": "Hardware", "spec": spec}).to_string());

    let options = format!(
        "--hardware hardware.json --image {image:?} --drive {} --disk hdd --disk ssd --disk usb \
         --disk nvme --console --boot-timeout 1200 --expect 'end of the report'",
        DRIVES.join(" --drive ")
    );
    let finished = run_in_vm::run(fixture, &template, &options);
    finished.assert_succeeded();
    finished.assert_logged(&[
        "Workflow SUCCESS",
        "Starting new kernel",
        "user data on node1, started by systemd",
        "mounted /dev/mapper/debian--vg-root /dev/mapper/debian--vg-var",
        "lvm sees debian-vg/root 2 debian-vg/var 1 on wanted",
    ]);
    // The files of the other disks are as sparse as they were made.
    assert_eq!(fixture.sh("stat -c %b hdd ssd usb | xargs"), "0 0 0");
}
