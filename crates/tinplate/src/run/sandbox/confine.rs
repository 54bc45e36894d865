//! What a container on the host gets, in place of what its template asks for.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use bollard::models::{DeviceMapping, HostConfig, Mount, MountType};

use crate::run::steps::Step;

/// Where sysfs would list the host's disks.
const DISK_LISTS: [&str; 3] = ["/sys/block", "/sys/class/block", "/sys/dev/block"];

/// What stands for a volume's source.
pub enum Source {
    /// A Docker volume of the run's own.
    Scratch(String),
    /// A path that the user has opened.
    Host(PathBuf),
    /// Nothing: an empty directory in its place would hide the container's own.
    Withheld,
}

pub struct Confinement {
    /// The container whose network every action joins.
    pub gateway: String,
    /// By worker and source.
    pub volumes: HashMap<(Option<String>, String), Source>,
    /// The files that stand for the machine's devices.
    pub disks: Vec<(String, PathBuf)>,
    pub may_mount: bool,
}

/// A path without repeated or trailing slashes.
pub fn tidy(path: &str) -> String {
    Path::new(path).components().collect::<PathBuf>().display().to_string()
}

/// The source of a volume that is written `source:target[:options]`.
pub fn source(volume: &str) -> String {
    tidy(volume.split(':').next().unwrap_or_default())
}

pub fn is_device_or_socket(source: &str) -> bool {
    let top = Path::new(source).components().nth(1).filter(|_| source.starts_with('/'));
    matches!(top, Some(Component::Normal(top)) if ["dev", "proc", "sys"].iter().any(|it| top == *it))
        || source.ends_with(".sock")
}

pub fn bind(source: &Path, target: &str, read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(source.display().to_string()),
        target: Some(target.into()),
        read_only: Some(read_only),
        ..Mount::default()
    }
}

impl Confinement {
    /// Of the template, only the targets of volumes count: never its `pid` or `namespaces`.
    pub fn of(&self, step: &Step) -> HostConfig {
        let volume = |volume: &String| {
            let mut parts = volume.split(':');
            let target = parts.nth(1).unwrap_or(volume);
            let read_only =
                parts.next().is_some_and(|options| options.split(',').any(|it| it == "ro"));
            match self.volumes.get(&(step.worker.clone(), source(volume)))? {
                Source::Withheld => None,
                Source::Host(path) => Some(bind(path, target, read_only)),
                Source::Scratch(name) => Some(Mount {
                    typ: Some(MountType::VOLUME),
                    ..bind(name.as_ref(), target, read_only)
                }),
            }
        };
        let disks = self.disks.iter().filter(|_| step.worker.is_none());
        let disks = disks.map(|(device, file)| bind(file, device, false));
        let list = |items: &[&str]| Some(items.iter().map(|item| (*item).to_owned()).collect());
        let config = HostConfig {
            mounts: Some(step.action.volumes.iter().filter_map(volume).chain(disks).collect()),
            network_mode: Some(format!("container:{}", self.gateway)),
            ..HostConfig::default()
        };
        if !self.may_mount {
            return HostConfig {
                cap_drop: list(&["MKNOD"]),
                security_opt: list(&["no-new-privileges"]),
                tmpfs: Some(DISK_LISTS.map(|path| (path.to_owned(), "ro".to_owned())).into()),
                ..config
            };
        }
        // Docker's own privileged mode would hand over every disk of the host.
        let control = Some("/dev/loop-control".to_owned());
        HostConfig {
            cap_add: list(&["SYS_ADMIN"]),
            security_opt: list(&["apparmor=unconfined"]),
            device_cgroup_rules: list(&["b 7:* rwm"]),
            devices: Some(vec![DeviceMapping {
                path_on_host: control.clone(),
                path_in_container: control,
                cgroup_permissions: Some("rw".into()),
            }]),
            ..config
        }
    }
}
