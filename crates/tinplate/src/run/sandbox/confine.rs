//! What a container on the host gets, in place of what its template asks for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bollard::models::{DeviceMapping, HostConfig, Mount, MountType};

use crate::run::drives::DiskFile;
use crate::run::steps::PlannedStep;

/// Where sysfs would list the host's disks.
const DISK_LISTS: [&str; 3] = ["/sys/block", "/sys/class/block", "/sys/dev/block"];

/// The one of those that disk rules are matched against. Loop devices are found through the others.
const WHOLE_DISK_LIST: &str = DISK_LISTS[0];

/// What stands for a volume's source.
pub enum Source {
    /// A Docker volume of the run's own.
    Scratch(String),
    /// A path that the user has opened.
    Host(PathBuf),
    /// Nothing: an empty directory in its place would hide the container's own.
    Withheld,
}

/// Each worker has volumes of its own, as it would on its own machine.
#[derive(Eq, Hash, PartialEq)]
pub struct VolumeKey {
    pub worker: Option<String>,
    pub source: String,
}

/// What the containers of a run are given.
pub struct Confinement {
    /// The container whose network every action joins.
    pub gateway: String,
    pub volumes: HashMap<VolumeKey, Source>,
    /// The files that stand for the machine's devices.
    pub disks: Vec<DiskFile>,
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

/// Whether a volume's source is the kernel's view of the machine, or a way to its daemons.
pub fn is_device_or_socket(source: &str) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|top| Path::new(source).starts_with(top))
        || source.ends_with(".sock")
}

/// A bind mount of the host's `source`.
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
    /// What to mount for one of the step's volumes.
    fn mount_for(&self, step: &PlannedStep, volume: &str) -> Option<Mount> {
        let mut parts = volume.split(':');
        let target = parts.nth(1).unwrap_or(volume);
        let mut options = parts.next().unwrap_or_default().split(',');
        let read_only = options.any(|option| option == "ro");
        let key = VolumeKey { worker: step.worker.clone(), source: source(volume) };
        match self.volumes.get(&key)? {
            Source::Withheld => None,
            Source::Host(path) => Some(bind(path, target, read_only)),
            Source::Scratch(name) => Some(Mount {
                typ: Some(MountType::VOLUME),
                ..bind(name.as_ref(), target, read_only)
            }),
        }
    }

    /// The step's container. Of the template, only the targets of volumes count: never its `pid`
    /// or `namespaces`.
    pub fn of(&self, step: &PlannedStep) -> HostConfig {
        let volumes = step.action().volumes.iter();
        let mut mounts: Vec<_> =
            volumes.filter_map(|volume| self.mount_for(step, volume)).collect();
        if step.is_on_machine() {
            mounts.extend(
                self.disks.iter().map(|DiskFile { device, disk }| bind(&disk.file, device, false)),
            );
        }
        let list = |items: &[&str]| Some(items.iter().map(|item| (*item).to_owned()).collect());
        let config = HostConfig {
            mounts: Some(mounts),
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
            tmpfs: Some([(WHOLE_DISK_LIST.to_owned(), "ro".to_owned())].into()),
            // 7 is the major number of loop devices.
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
