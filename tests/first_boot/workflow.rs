//! Running a template's actions on loop devices, with a metadata service at its own address.

use serde_json::{Value, json};
use tinplate_rig::{Finished, Nginx, paths};

use super::Host;

pub const MAC: &str = "52:54:00:12:34:56";

/// A shipped template whose first `IMG_URL` is the file `image`.
pub fn shipped(name: &str, image: &str) -> String {
    let text =
        std::fs::read_to_string(paths::workspace(&format!("templates/{name}.yaml"))).unwrap();
    let (before, after) = text.split_once("IMG_URL: ").unwrap();
    format!("{before}IMG_URL: http://192.0.2.1:7080/{image}\n{}", after.split_once('\n').unwrap().1)
}

pub fn hardware(disks: &[&str], user_data: &str) -> String {
    let disks: Vec<_> = disks.iter().map(|device| json!({"device": device})).collect();
    let dhcp = json!({"mac": MAC, "hostname": "node1", "name_servers": ["192.0.2.53"], "ip": {"address": "192.0.2.10", "netmask": "255.255.255.0", "gateway": "192.0.2.254"}});
    let spec = json!({"disks": disks, "interfaces": [{"dhcp": dhcp}], "metadata": {"instance": {"id": MAC}}, "userData": user_data});
    json!({"kind": "Hardware", "metadata": {"name": "node1", "namespace": "rack"}, "spec": spec})
        .to_string()
}

impl Host<'_> {
    /// Moves to a network of the test's own, where 192.0.2.1 has the directory and, on the ports that
    /// Tinkerbell has used, the metadata of a machine called `from-metadata`.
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

    /// Renders `template` and runs each action, none of which may fail. Jumps are dry runs.
    #[track_caller]
    pub(super) fn run_template(&self, template: &str) -> Vec<Finished> {
        let disks: Vec<_> = self.disks.iter().map(|disk| &*disk.path).collect();
        self.put("hardware.json", hardware(&disks, ""));
        self.put("template.yaml", template);
        let text = self.sh(&format!(
            "{:?} render template.yaml --hardware hardware.json",
            paths::built("tinplate").unwrap()
        ));
        let workflow = tinplate_yaml::parse_first(&text).unwrap().unwrap().to_json();
        let run = |action: &Value| {
            let image = action["image"].as_str().unwrap();
            let name = image.split_once("tinplate/").unwrap().1.split(':').next().unwrap();
            let variables = action["environment"].as_object().unwrap().iter();
            let run = self.action(name).set("DRY_RUN", "true");
            variables
                .fold(run, |run, (name, value)| run.set(name, value.as_str().unwrap()))
                .succeeds()
        };
        workflow["tasks"][0]["actions"].as_array().unwrap().iter().map(run).collect()
    }
}
