//! Bottlerocket's settings from kubeadm's join data, against a real control plane.

use serde_json::json;
use tinplate_rig::Nginx;
use tinplate_rig::kubernetes::Cluster;

use super::host::Host;
use super::layouts;
use crate::fixture::Fixture;
use crate::process::Running;

/// A bootstrap token is an id and a secret.
const TOKEN: &str = "abcdef.0123456789abcdef";
const TOKEN_ID: &str = "abcdef";
const TOKEN_SECRET: &str = "0123456789abcdef";
const CLUSTER_INFO: &str = "api/v1/namespaces/kube-public/configmaps/cluster-info";

/// Creates what `kubeadm init` leaves in a cluster for nodes that join.
fn create_join_objects(host: &Host, cluster: &Cluster, ca_data: &str) {
    let server = json!({"server": format!("https://{}", cluster.endpoint), "certificate-authority-data": ca_data});
    let kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": server}]});
    let object = |kind, namespace, name, body: serde_json::Value| {
        let version = if matches!(kind, "ConfigMap" | "Secret") {
            "v1"
        } else {
            "rbac.authorization.k8s.io/v1"
        };
        let mut object = body;
        object["apiVersion"] = json!(version);
        object["kind"] = json!(kind);
        object["metadata"] = json!({"namespace": namespace, "name": name});
        object
    };
    let token = json!({
        "token-id": TOKEN_ID, "token-secret": TOKEN_SECRET, "usage-bootstrap-signing": "true", "usage-bootstrap-authentication": "true",
    });
    let mut objects = vec![object(
        "Secret",
        "kube-system",
        "bootstrap-token-abcdef",
        json!({"type": "bootstrap.kubernetes.io/token", "stringData": token}),
    )];
    for (namespace, name, data, readers) in [
        (
            "kube-public",
            "cluster-info",
            json!({"kubeconfig": tinplate_yaml::to_string(&kubeconfig).unwrap()}),
            "system:unauthenticated",
        ),
        (
            "kube-system",
            "kubelet-config",
            json!({"kubelet": "clusterDNS:\n- 10.96.0.10\nclusterDomain: rack.local\n"}),
            "system:bootstrappers",
        ),
    ] {
        let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [name], "verbs": ["get"]});
        let binding = json!({"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "Group", "name": readers}]});
        objects.extend([
            object("ConfigMap", namespace, name, json!({"data": data})),
            object("Role", namespace, name, json!({"rules": [rule]})),
            object("RoleBinding", namespace, name, binding),
        ]);
    }
    host.put(
        "objects.json",
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    );
    cluster.kubectl("create --validate=false -f objects.json").unwrap();
}

/// The user data that Cluster API's kubeadm provider gives a worker.
fn join_data(endpoint: &str, token: &str, hash: &str) -> String {
    format!(
        "## template: jinja
#cloud-config

write_files:
-   path: /etc/motd
    content: |
      hunter2
-   path: /run/kubeadm/kubeadm-join-config.yaml
    owner: root:root
    permissions: '0640'
    content: |
      ---
      apiVersion: kubeadm.k8s.io/v1beta4
      discovery:
        bootstrapToken:
          apiServerEndpoint: {endpoint}
          caCertHashes:
          - sha256:{hash}
          token: {token}
      kind: JoinConfiguration
      nodeRegistration:
        kubeletExtraArgs:
        - name: provider-id
          value: tinkerbell://rack/node1
        name: '{{{{ ds.meta_data.local_hostname }}}}'
        taints:
        - effect: NoSchedule
          key: node.cluster.x-k8s.io/uninitialized
-   path: /run/cluster-api/placeholder
    content: a
runcmd:
  - \"echo hunter2\"
  - kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml  && echo success > /run/cluster-api/bootstrap-success.complete
"
    )
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn token_discovery_finds_the_real_clusters_ca_and_no_impostors() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let Some(mut cluster) = Cluster::start(host.fixture).unwrap() else { return };
    let ca_data = host.sh(&format!("base64 -w0 {:?}", cluster.ca));
    let hash = host.sh(&format!("openssl x509 -pubkey -noout -in {:?} | openssl pkey -pubin -outform der | sha256sum | cut -c -64", cluster.ca));
    create_join_objects(host, &cluster, &ca_data);
    layouts::bottlerocket(host, "disk", &["A", "B"]);
    let disk = host.attach("disk");
    let endpoint = cluster.endpoint.clone();
    let private = |script| host.sh_on(&format!("{disk}p12"), script);
    let join = |endpoint: &str, token: &str, hash: &str| {
        host.userdata2disk(&disk, &join_data(endpoint, token, hash)).set("NODE_HOSTNAME", "node1")
    };

    // The signer starts only when the action has been seen to wait for it.
    let mut running = Running::start(join(&endpoint, TOKEN, &hash));
    running.wait_for_line(&["no signature"]);
    cluster.start_controllers(&["bootstrap-signer-controller"]).unwrap();
    let finished = running.wait();
    finished.assert_succeeded();
    let log = finished.log;
    assert!(log.contains("the file /etc/motd") && log.contains("command 1 of runcmd"), "{log}");
    assert!(!log.contains("hunter2") && !log.contains(TOKEN_SECRET), "{log}");

    let written = private("cat user-data.toml");
    for line in [
        &*format!("cluster-certificate = \"{ca_data}\""),
        "cluster-dns-ip = [\"10.96.0.10\"]",
        "cluster-domain = \"rack.local\"",
        "provider-id = \"tinkerbell://rack/node1\"",
        "hostname = \"node1\"",
        "\"node.cluster.x-k8s.io/uninitialized\" = [\":NoSchedule\"]",
    ] {
        assert!(
            written.lines().any(|written_line| written_line == line),
            "no {line} in:\n{written}"
        );
    }
    // With the written settings and nothing else, as the kubelet would start.
    let setting = |key: &str| {
        let (_, from_the_value) = written.split_once(&format!("{key} = \"")).unwrap();
        from_the_value.split('"').next().unwrap()
    };
    let server = json!({"server": setting("api-server"), "certificate-authority-data": setting("cluster-certificate")});
    host.put("kubelet.json", json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": server}], "users": [{"name": "a", "user": {"token": setting("bootstrap-token")}}],
    }).to_string());
    let user = cluster
        .kubectl("--kubeconfig kubelet.json auth whoami -o jsonpath={.status.userInfo.username}")
        .unwrap();
    assert_eq!(user, "system:bootstrap:abcdef");

    // A wrong secret, a wrong CA and an unknown token.
    join(&endpoint, "abcdef.0123456789abcdee", &hash).fails_with(&["bad signature"]);
    join(&endpoint, TOKEN, &"0".repeat(64)).fails_with(&["none of the caCertHashes"]);
    join(&endpoint, "zzzzzz.0123456789abcdef", &hash)
        .set("RETRY_ENABLED", "false")
        .fails_with(&["no signature", "expired"]);
    // A server that repeats the real answer, with a certificate that is trusted for downloads.
    host.put(CLUSTER_INFO, cluster.kubectl(&format!("get --raw /{CLUSTER_INFO}")).unwrap());
    host.certificate("other").unwrap();
    let other = Nginx::start_tls(host, "other").unwrap();
    let relayed = join(&format!("127.0.0.1:{}", other.service.port), TOKEN, &hash);
    relayed
        .set("CA_CERT", "other-ca.crt")
        .fails_with(&["cannot be verified with the cluster's CA", "unknown issuer"]);
    assert_eq!(other.requests().unwrap(), [format!("/{CLUSTER_INFO} 200 range=- auth=-")]);
    assert_eq!(private("cat user-data.toml"), written);

    // Without the kubelet's ConfigMap, the address of the DNS service must be given.
    cluster.kubectl("delete configmap -n kube-system kubelet-config").unwrap();
    join(&endpoint, TOKEN, &hash).fails_with(&["404", "CLUSTER_DNS"]);
    join(&endpoint, TOKEN, &hash.to_uppercase()).set("CLUSTER_DNS", "10.0.0.9").succeeds();
    assert!(private("cat user-data.toml").contains("cluster-dns-ip = [\"10.0.0.9\"]"));
}
