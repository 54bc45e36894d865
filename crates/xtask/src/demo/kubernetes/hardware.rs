//! The machine's Hardware resource, as Cluster API would leave it for a worker.

use std::net::{Ipv4Addr, SocketAddrV4};

use serde_json::{Value, json};
use tinplate_rig::kubernetes::JoinableCluster;

use super::console::JOINED;

/// The name of the Hardware, and the machine's host name.
pub const NAME: &str = "worker-1";
/// Where the API server is on the machine's network.
pub const API_SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 100), 6443);

const NAMESPACE: &str = "tinkerbell";
const ADDRESS: &str = "192.0.2.10";
const MAC: &str = "52:54:00:12:34:56";

/// It has the form that the kubeadm bootstrap provider gives a KubeadmConfig with two `files` and
/// one of `postKubeadmCommands`. The node's address is spelled out because the kubelet would look
/// for it along a default route, which the closed network lacks.
const USER_DATA: &str = include_str!("user-data.yaml");

/// The ID that Cluster API Provider Tinkerbell gives this Hardware.
pub fn provider_id() -> String {
    format!("tinkerbell://{NAMESPACE}/{NAME}")
}

/// The Hardware, with user data that joins `cluster`.
pub fn resource(cluster: &JoinableCluster) -> Value {
    let bootstrap_data = USER_DATA
        .replace("@API_SERVER@", &API_SERVER.to_string())
        .replace("@CA_HASH@", &cluster.ca_hash)
        .replace("@TOKEN@", &cluster.token)
        .replace("@ADDRESS@", ADDRESS)
        .replace("@JOINED@", JOINED);
    // The Tinkerbell provider does this as it copies the data into the Hardware.
    let user_data = bootstrap_data.replace("PROVIDER_ID", &provider_id());
    json!({
        "apiVersion": "tinkerbell.org/v1alpha1",
        "kind": "Hardware",
        "metadata": {"name": NAME, "namespace": NAMESPACE},
        "spec": {
            "disks": [{"device": "/dev/vda"}],
            "interfaces": [{"dhcp": {
                "arch": "x86_64",
                "hostname": NAME,
                "ip": {"address": ADDRESS, "netmask": "255.255.255.0"},
                "mac": MAC,
            }}],
            "metadata": {"instance": {"id": MAC}},
            "userData": user_data,
        },
    })
}
