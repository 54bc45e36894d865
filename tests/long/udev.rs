//! The real udev, which locks a disk and has its table reread after each write.

use crate::fixture::Fixture;
use crate::run_in_vm::run;
use crate::workflow::{Step, shell, template, write_shell_image};

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn on_a_busy_machine_each_action_can_follow_imaging_at_once() {
    let fixture = &Fixture::new();
    write_shell_image(fixture);
    fixture.put("root/boot/grub/grub.cfg", "menuentry a {\n linux /boot/kernel quiet\n}\n");
    fixture.put("root/boot/kernel", "kernel");
    // udev probes each partition, so many of them keep it busy for longer.
    fixture.sh("truncate -s 32M image
        sgdisk --new 1:1M:+8M $(seq -f '--new %g:0:+1M' 2 12) image
        mke2fs -q -t ext4 -L root -d root -E offset=$((1 << 20)) image 8M");
    // Two endless loops keep the machine busy, so that udev lags behind the actions.
    let script = "for _ in 1 2; do while :; do :; done & done
        for round in $(seq 6); do
            DEST_DISK=/dev/disk/by-id/virtio-disk0 /image2disk
            DEST_DISK=/dev/vda /image2disk
            DEST_DISK=/dev/vda1 CMD_LINE_APPEND=round=$round /bootargs
            BLOCK_DEVICE=/dev/disk/by-label/root DRY_RUN=true /kexec | grep \"quiet round=$round\"
        done";
    let step = format!("timeout: 1200, environment: {{IMG_URL: 'http://a'}}, {}", shell(script));
    let finished =
        run(fixture, &template(&[Step::new("shell", &step)]), "--image image --load shell.tar");
    finished.assert_succeeded();
    finished.assert_logged(&["\"cmdline\":\"quiet round=6\""]);
}
