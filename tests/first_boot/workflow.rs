//! Running a template's actions on loop devices, with a metadata service at its own address.

use serde_json::{Value, json};
use tinplate_rig::{ActionRun, Finished, Nginx, paths};

use super::host::{Host, MAC};
use crate::checkout;

/// A shipped template whose first `IMG_URL` is the file `image`.
pub fn shipped(name: &str, image: &str) -> String {
    let text = checkout::read(&format!("templates/{name}.yaml"));
    let (before, from_the_url) = text.split_once("IMG_URL: ").unwrap();
    let (_, later_lines) = from_the_url.split_once('\n').unwrap();
    format!("{before}IMG_URL: http://192.0.2.1:7080/{image}\n{later_lines}")
}

/// The Hardware resource of the machine `node1`, as JSON.
pub fn hardware(disks: &[&str], user_data: &str) -> String {
    let disks: Vec<_> = disks.iter().map(|device| json!({"device": device})).collect();
    let dhcp = json!({"mac": MAC, "hostname": "node1", "name_servers": ["192.0.2.53"], "ip": {"address": "192.0.2.10", "netmask": "255.255.255.0", "gateway": "192.0.2.254"}});
    let spec = json!({"disks": disks, "interfaces": [{"dhcp": dhcp}], "metadata": {"instance": {"id": MAC}}, "userData": user_data});
    json!({"kind": "Hardware", "metadata": {"name": "node1", "namespace": "rack"}, "spec": spec})
        .to_string()
}

impl Host<'_> {
    /// Moves to a network of the test's own, where 192.0.2.1 has the directory and, on the ports
    /// that Tinkerbell has used, the metadata of a machine called `from-metadata`.
    pub(super) fn metadata_service(&self, user_data: &str) -> Nginx {
        self.isolate().unwrap();
        self.sh("ip address add 192.0.2.1 dev lo");
        self.put("2009-04-04/user-data", user_data);
        for (name, value) in [
            ("instance-id", MAC),
            ("hostname", "from-metadata"),
            ("local-hostname", "from-metadata"),
            ("index.html", "instance-id\nhostname\nlocal-hostname"),
        ] {
            self.put(&format!("2009-04-04/meta-data/{name}"), value);
        }
        Nginx::start(self, "listen 192.0.2.1:7080; listen 192.0.2.1:50061;").unwrap()
    }

    /// Renders `template` and runs each action, none of which may fail. kexec and reboot are dry
    /// runs.
    #[track_caller]
    pub(super) fn run_template(&self, template: &str) -> Vec<Finished> {
        let disks: Vec<_> = self.disks.iter().map(|disk| &*disk.path).collect();
        self.run_template_by(template, &disks, |name| self.action(name))
    }

    /// The same on `disks`, with each action made from its name by `make_action`.
    #[track_caller]
    pub(super) fn run_template_by(
        &self,
        template: &str,
        disks: &[&str],
        make_action: impl Fn(&str) -> ActionRun,
    ) -> Vec<Finished> {
        self.put("hardware.json", hardware(disks, ""));
        self.put("template.yaml", template);
        let text = self.sh(&format!(
            "{:?} render template.yaml --hardware hardware.json",
            paths::built("tinplate").unwrap()
        ));
        let workflow = tinplate_yaml::parse_first(&text).unwrap().unwrap().to_json();
        let run = |action: &Value| {
            let image = action["image"].as_str().unwrap();
            let (_, name_and_tag) = image.split_once("tinplate/").unwrap();
            let name = name_and_tag.split(':').next().unwrap();
            let mut run = make_action(name).set("DRY_RUN", "true");
            for (variable, value) in action["environment"].as_object().unwrap() {
                run = run.set(variable, value.as_str().unwrap());
            }
            run.succeeds()
        };
        workflow["tasks"][0]["actions"].as_array().unwrap().iter().map(run).collect()
    }
}
