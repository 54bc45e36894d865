//! Disk rules against a real kernel's sysfs, with udev's links as the judge.

use tinplate_rig::data;

use crate::fixture::Fixture;
use crate::run_in_vm;
use crate::workflow::{Step, shell, template, write_shell_image};

/// The disk that the rule below picks is the second, and is probed after one of the same size.
const DRIVES: [&str; 9] = [
    "bus=sata,size=128M,rotation=ssd,serial=ssd-b",
    "bus=sata,size=128M,rotation=ssd,serial=ssd-a",
    "bus=scsi,rotation=10000,paths=2,serial=twice",
    "bus=sata,size=512M,rotation=7200,serial=platters",
    "bus=usb,size=8M,serial=stick",
    "bus=nvme,size=192M,paths=2,serial=dual",
    "bus=nvme,size=90M,serial=split",
    "controller=6,size=80M",
    "bus=virtio,size=16M,serial=small",
];

const RULE: &str = "type=ssd&size>=100M&pick=smallest";

/// Only the disk with two paths has this label, which would be ambiguous if it were counted twice.
const WRITE_BY_LABEL: &str = "environment: {DEST_DISK: LABEL=twin, DEST_PATH: /a, CONTENTS: once}";

/// What the scripts share. Their image does not exist, so image2disk stops once it has its disk.
const FUNCTIONS: &str = r#"
set +x
export IMG_URL=/missing TEXT_LOGGING=1
fail() { echo "$@"; cat /log; exit 1; }
try() { if DEST_DISK=$1 /image2disk >/log 2>&1; then fail "$1 was written"; fi; }
# The rule $1 must pick the disk that udev's link /dev/disk/$2 leads to.
picks() { try "$1"; grep -qF "$1 is $(readlink -f /dev/disk/$2) (" /log || fail "$1 is not $2"; }
says() { grep -q -- "$1" /log || fail "missing: $1"; }
"#;

const BEFORE_IMAGING: &str = r#"
picks 'type=ssd&size>=100M&pick=smallest' 'by-id/ata-*_ssd-a'
picks 'type=ssd&size>=100M&pick=smallest&index=1' 'by-id/ata-*_ssd-b'
picks 'type=hdd&transport=sata' 'by-id/ata-*_platters'
picks 'pick=smallest' by-id/virtio-small
picks 'transport=usb' 'by-id/usb-*_stick-0:0'
picks 'serial=stick&pick=smallest' 'by-id/usb-*_stick-0:0'

# Linux shows the SCSI disk twice, and hides the NVMe disk's two paths behind one device.
test $(cat /sys/block/sd*/size | grep -c '^524288$') = 2 || fail "no second SCSI path"
test $(ls -d /sys/block/nvme*c*n1 | wc -l) -ge 2 || fail "no second NVMe path"
try 'size=256Mi'; says 'size=256Mi is /dev/sd. (256.0 MiB .*serial=twice'
try 'type=nvme&size>100M'; says 'is /dev/nvme.n1 (192.0 MiB .*serial=dual'
try 'serial=split&pick=smallest'; says 'is /dev/nvme.n2 (80.0 MiB'
# The disk that the installer started from is not among them.
try 'size>1M'; says 'matches 8 disks'

slots=0
for link in /dev/disk/by-path/pci-*; do
    name=${link##*/}
    case $name in
        *usb*) picks "path=$name&transport=usb" "by-path/$name" ;;
        *scsi*) try "path=$name"; says 'is /dev/sd. (.*serial=twice' ;;
        *) picks "path=$name" "by-path/$name" ;;
    esac
    slots=$((slots + 1))
done
test $slots -ge 7 || fail "only $slots links"

try 'size<10M'
says 'no disk matches size<10M'
says 'serial=stick[^;]* is on USB, so the rule must name its transport'
says 'serial=small) fails size<10M (it has 16.777M)'
echo "checked $slots slots"
"#;

const AFTER_IMAGING: &str = r#"
picks 'type=ssd&size>=100M&pick=smallest' 'by-id/ata-*_ssd-a'
says 'serial=ssd-a'
echo "the same disk again"
"#;

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn a_rule_picks_the_same_disk_among_sata_scsi_nvme_and_usb_before_and_after_imaging() {
    let fixture = &Fixture::new();
    write_shell_image(fixture);
    fixture.make_gpt_image(512);
    fixture.sh("mke2fs -q -t ext4 -L twin twice 256M");
    let script = |text: &str| format!("timeout: 900, {}", shell(&format!("{FUNCTIONS}{text}")));
    let write = format!("environment: {{IMG_URL: 'http://a', DEST_DISK: '{RULE}'}}");
    let steps = [
        Step::new("shell", &script(BEFORE_IMAGING)),
        Step::new("tinplate/writefile", WRITE_BY_LABEL),
        Step::new("tinplate/image2disk", &write),
        Step::new("shell", &script(AFTER_IMAGING)),
    ];
    let drives = DRIVES.join(" --drive ");
    let options = format!(
        "--uefi --load shell.tar --image raw --disk b --disk a --disk twice --drive {drives}"
    );
    let finished = run_in_vm::run(fixture, &template(&steps), &options);
    finished.assert_succeeded();
    finished.assert_logged(&["slots", "the same disk again"]);
    fixture.sh("cmp -i 1M -n 30M raw a; test $(debugfs -R 'cat /a' twice) = once");
    assert!(data::is_all(&fixture.get("b"), 0));
}
