//! What a test gives to `tinplate run`: a template, a Hardware resource and an image with a shell.

use serde_json::json;
use tinplate_rig::paths;
use tinplate_vm::{Initramfs, Installer};

use crate::fixture::Fixture;

/// One action of a template.
pub struct Step {
    image: String,
    /// The fields after the name and the image, in YAML's flow style and without the braces.
    fields: String,
}

impl Step {
    pub fn new(image: &str, fields: &str) -> Self {
        Self { image: image.to_owned(), fields: fields.to_owned() }
    }
}

/// A template with one task. Its actions are called `step0`, `step1` and so on.
pub fn template(steps: &[Step]) -> String {
    let mut text = String::from(
        "name: test\ntasks:\n- name: test\n  worker: '{{.device_1}}'\n  volumes: ['/dev:/dev']\n  actions:\n",
    );
    for (index, Step { image, fields }) in steps.iter().enumerate() {
        let timeout = if fields.contains("timeout:") { "" } else { "timeout: 300, " };
        text += &format!("  - {{name: step{index}, image: '{image}', {timeout}{fields} }}\n");
    }
    text
}

/// The field that has a step with the image `shell` run `script`.
pub fn shell(script: &str) -> String {
    // A JSON string is a YAML string too, and fits on one line.
    format!("command: [{}]", json!(script))
}

/// Makes the file `hardware.json`, for a machine with one network card and these disks.
pub fn write_hardware(fixture: &Fixture, disks: &[&str], user_data: &str) {
    let disks: Vec<_> = disks.iter().map(|device| json!({"device": device})).collect();
    let dhcp = json!({
        "mac": "02:00:00:00:00:07",
        "ip": {"address": "10.7.0.7", "netmask": "255.255.255.0"},
    });
    let spec = json!({"disks": disks, "interfaces": [{"dhcp": dhcp}], "userData": user_data});
    fixture.put("hardware.json", json!({"kind": "Hardware", "spec": spec}).to_string());
}

/// Makes `shell.tar`, with the image `shell`, which is also called `waitdaemon`. Its entrypoint is
/// `sh -exc`, and it has BusyBox, `ctr` and some of the actions.
pub fn write_shell_image(fixture: &Fixture) {
    let packages = Installer::prepare().unwrap().packages;
    let mut root = Initramfs::new(&packages, "").unwrap();
    root.program("ctr").unwrap();
    root.write(&fixture.path("root.cpio")).unwrap();
    let actions = paths::tested();
    fixture.sh(&format!(
        "bsdtar -cf layer.tar @root.cpio -C {actions:?} bootargs image2disk kexec reboot"
    ));
    let tags = ["shell:latest", "waitdaemon:latest"];
    write_image_archive(fixture, "shell.tar", &tags, &["/bin/sh", "-exc"]);
}

/// Makes `archive`, which `docker load` takes, with the file `layer.tar` as its only layer.
pub fn write_image_archive(fixture: &Fixture, archive: &str, tags: &[&str], entrypoint: &[&str]) {
    let layer_digest = format!("sha256:{}", fixture.sha256("layer.tar"));
    let config = json!({
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": entrypoint},
        "rootfs": {"type": "layers", "diff_ids": [layer_digest]},
    });
    let manifest = json!([{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]);
    fixture.put("config.json", config.to_string());
    fixture.put("manifest.json", manifest.to_string());
    fixture.sh(&format!("tar -cf {archive} manifest.json config.json layer.tar"));
}
