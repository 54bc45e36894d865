//! Which datasource, user data, host name and network win on images that have their own.

use fastrand::Rng;
use serde_json::{Value, json};
use tinplate_rig::judges::cloud_init::CloudInit;
use tinplate_rig::scripted::{Reply, Server};
use tinplate_rig::{ActionRun, needs};

use super::{make_disk, seed, userdata2disk};
use crate::fixture::Fixture;

const MAC: &str = "52:54:00:12:34:56";
const ADDRESS: &str = "192.0.2.10/24";
const USER_DATA: &str = "#cloud-config\nfrom: ours\n";
/// A system with this file starts cloud-init through systemd and ds-identify.
const GENERATOR: &str = "lib/systemd/system-generators/cloud-init-generator";
const NETWORK_OFF: &str = "network: {config: disabled}\n";
const OWN_NETWORK: &str = "network:\n  version: 2\n  ethernets:\n    ens33: {dhcp4: true}\n";

/// Files of an image, by path and content. A bare name is in cloud.cfg.d.
type Files = &'static [(&'static str, &'static str)];

/// Configs that images come with, and that the action's settings must win over.
const OVERRIDDEN_CONFIGS: &[Files] = &[
    // Ubuntu's installer, as of 22.04 and of 24.04.
    &[
        ("subiquity-disable-cloudinit-networking.cfg", NETWORK_OFF),
        ("etc/netplan/00-installer-config.yaml", OWN_NETWORK),
        (
            "99-installer.cfg",
            "datasource_list: [None]\npreserve_hostname: true\ndatasource:\n  None: {userdata_raw: '#cloud-config'}\n",
        ),
        ("etc/cloud/ds-identify.cfg", "policy: enabled\n"),
    ],
    &[
        ("90-installer-network.cfg", OWN_NETWORK),
        ("etc/cloud/cloud-init.disabled", "Disabled by Ubuntu live installer after first boot.\n"),
    ],
    &[("99-disable-network-config.cfg", NETWORK_OFF)],
    &[("vendor.cfg", "network: {version: 1, config: [{type: physical, name: eth0}]}\n")],
    &[("99_zz.cfg", "datasource_list: [None]\n")],
    &[("10_closed.cfg", "allow_userdata: false\n")],
    &[("10_name.cfg", "hostname: theirs\n")],
    &[("name.cfg", "fqdn: theirs.example\npreserve_hostname: 'yes'\n")],
    &[(
        "service.cfg",
        "datasource: {Ec2: {metadata_urls: ['http://127.0.0.1:9'], max_wait: 1, timeout: 1}}\n",
    )],
    &[("10_seed.cfg", "datasource:\n  NoCloud: {user-data: '#cloud-config', meta-data: {}}\n")],
    &[
        ("20_seed.cfg", "datasource: {NoCloud: {seedfrom: /var/seed/}}\n"),
        ("var/seed/user-data", "#cloud-config\n"),
        ("var/seed/meta-data", "instance-id: theirs\n"),
    ],
    &[
        ("var/lib/cloud/seed/nocloud-net/user-data", "#cloud-config\n"),
        ("var/lib/cloud/seed/nocloud-net/meta-data", "instance-id: theirs\n"),
    ],
    &[("var/lib/cloud/data/upgraded-network", "")],
    &[("etc/cloud/ds-identify.cfg", "policy: disabled\ndatasource: None\n")],
    &[("broken.cfg", "network: {config: disabled\n"), ("README", NETWORK_OFF)],
    // What earlier versions of userdata2disk wrote.
    &[
        (
            "99_tinplate.cfg",
            "datasource: {\"Ec2\":{\"strict_id\":false}}\nhostname: \"old\"\nnetwork: {\"version\":2}\ndatasource_list: [\"Ec2\",\"None\"]\n",
        ),
        ("etc/cloud/ds-identify.cfg", "datasource: Ec2\n"),
    ],
];

/// Images on which the settings cannot apply. The first file is to be named.
const REFUSED_CONFIGS: &[Files] = &[
    &[("etc/cloud/cloud-init.disabled", "")],
    &[("zzz.cfg", NETWORK_OFF)],
    &[("10_replace.cfg", "merge_how: dict(replace)+list()\nnetwork: {config: disabled}\n")],
    &[("etc/cloud/cloud.cfg", "conf_d: /etc/elsewhere\n")],
    &[("paths.cfg", "system_info: {paths: {cloud_dir: /var/cloud}}\n")],
    &[(
        "etc/netplan/01-all.yaml",
        "network: {ethernets: {all: {match: {name: 'e*'}, dhcp4: true}}}\n",
    )],
];

/// The path in the image of a name in [`Files`].
fn path_of(name: &str) -> String {
    if name.contains('/') { name.into() } else { format!("etc/cloud/cloud.cfg.d/{name}") }
}

/// Systems in directories, which userdata2disk configures and cloud-init then boots.
struct Machines<'a> {
    fixture: &'a Fixture,
    cloud_init: CloudInit<'a>,
    /// The metadata service.
    service: Server,
}

impl<'a> Machines<'a> {
    fn new(fixture: &'a Fixture) -> Self {
        let cloud_init = CloudInit::new(fixture).unwrap();
        let service = Server::start(|request| match request.target.trim_end_matches('/') {
            "/2009-04-04/user-data" => Reply::new(200, USER_DATA),
            "/2009-04-04/meta-data" => Reply::new(200, "instance-id"),
            "/2009-04-04/meta-data/instance-id" => Reply::new(200, "id-1"),
            _ => Reply::new(404, ""),
        });
        Self { fixture, cloud_init, service: service.unwrap() }
    }

    /// Makes `tree` a system with Debian's cloud.cfg and `files`.
    fn image(&self, tree: &str, has_systemd: bool, files: &[(&str, &str)]) {
        let stock = std::fs::read(self.cloud_init.sysroot.path("etc/cloud/cloud.cfg")).unwrap();
        self.fixture.put(&format!("{tree}/etc/cloud/cloud.cfg"), stock);
        if has_systemd {
            self.fixture.put(&format!("{tree}/{GENERATOR}"), "");
        }
        for (name, content) in files {
            self.fixture.put(&format!("{tree}/{}", path_of(name)), content);
        }
    }

    /// userdata2disk, set to give the user data, a host name and a static address.
    fn action(&self, datasource: &str) -> ActionRun {
        userdata2disk(self.fixture, &self.service.url("2009-04-04/user-data"))
            .set("CLOUD_INIT_DATASOURCE", datasource)
            .set("NODE_HOSTNAME", "node1.example")
            .set("NODE_MAC", MAC)
            .set("NODE_ADDRESS", ADDRESS)
    }

    /// Runs `action` on a disk that holds `tree`, puts the result in its place, and gives the log.
    fn configure(&self, tree: &str, action: ActionRun) -> String {
        make_disk(self.fixture, tree);
        let log = action.succeeds().log;
        self.fixture.sh(&format!("rm -r {tree}; mkdir {tree}; debugfs -R 'rdump / {tree}' disk"));
        log
    }

    /// What cloud-init makes of each of `trees` when it boots.
    fn boot(&self, trees: &[&str]) -> Vec<Value> {
        self.cloud_init
            .boot(&trees.iter().map(|tree| tree.to_string()).collect::<Vec<_>>())
            .unwrap()
    }
}

/// A first boot with all that [`Machines::action`] asks for.
fn as_asked(datasource: &str) -> Value {
    let card = json!({"match": {"macaddress": MAC}, "addresses": [ADDRESS]});
    json!({
        "datasource": datasource,
        "hostname": "node1",
        "network": {"version": 2, "ethernets": {"primary": card}},
        "config": "{'from': 'ours'}",
        "is_first_boot": true,
    })
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_settings_apply_whatever_the_image_has_and_its_files_are_kept() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let machines = Machines::new(fixture);
    let mut random = Rng::with_seed(seed());
    let mut trees = Vec::new();
    let mut expected = Vec::new();
    let mut descriptions = Vec::new();
    for config in OVERRIDDEN_CONFIGS {
        for datasource in ["NoCloud", "Ec2"] {
            let tree = format!("tree-{}", trees.len());
            let files =
                [OVERRIDDEN_CONFIGS[random.usize(..OVERRIDDEN_CONFIGS.len())], config].concat();
            let has_systemd = random.bool();
            machines.image(&tree, has_systemd, &files);
            let contents = || {
                fixture
                    .sh(&format!("find {tree} -type f ! -name '99_tinplate.cfg' -exec cat {{}} +"))
            };
            let before = contents();
            machines.configure(&tree, machines.action(datasource));
            let after = contents();
            // Only the line that an earlier userdata2disk put in ds-identify.cfg may go.
            let is_lost = |line: &&str| !after.contains(*line) && *line != "datasource: Ec2";
            assert_eq!(before.lines().find(is_lost), None, "{files:?}");
            assert!(
                !fixture.path(&format!("{tree}/etc/netplan/00-installer-config.yaml")).exists()
            );
            trees.push(tree);
            expected.push(as_asked(datasource));
            descriptions.push(format!("systemd: {has_systemd}, {files:?}"));
        }
    }
    let booted = machines.cloud_init.boot(&trees).unwrap();
    let mut wrong = Vec::new();
    for (index, outcome) in booted.iter().enumerate() {
        if *outcome != expected[index] {
            wrong.push(format!("{}\n  {outcome}", descriptions[index]));
        }
    }
    assert!(wrong.is_empty(), "seed {}, {} images:\n{}", seed(), wrong.len(), wrong.join("\n"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_file_that_cannot_be_overridden_is_named_and_nothing_is_written() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let machines = Machines::new(fixture);
    let refused = |tree: &str, path: &str| {
        make_disk(fixture, tree);
        machines.action("nocloud").fails_with(&[path]);
        fixture.sh(&format!("mkdir {tree}-after; debugfs -R 'rdump / {tree}-after' disk; diff -r --no-dereference -x lost+found {tree} {tree}-after"));
    };
    for (number, files) in REFUSED_CONFIGS.iter().enumerate() {
        let tree = format!("tree-{number}");
        machines.image(&tree, true, files);
        refused(&tree, &path_of(files[0].0));
    }
    for unit in ["cloud-init-local.service", "cloud-final.service"] {
        machines.image(unit, true, &[]);
        let path = format!("/etc/systemd/system/{unit}");
        fixture.sh(&format!("mkdir -p {unit}/etc/systemd/system; ln -s /dev/null {unit}{path}"));
        refused(unit, &path);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_system_that_has_booted_takes_new_settings_and_is_left_alone_by_the_same() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let machines = Machines::new(fixture);
    fixture.put("earlier", "#cloud-config\nfrom: earlier\n");
    let trees = ["trusting", "moved", "same", "same-by-ec2"];
    for tree in trees {
        machines.image(tree, true, &[]);
    }
    machines.image("trusting", true, &[("cache.cfg", "manual_cache_clean: true\n")]);
    machines.configure("trusting", userdata2disk(fixture, "earlier"));
    machines.configure("moved", machines.action("nocloud").set("NODE_ADDRESS", "192.0.2.9/24"));
    machines.configure("same", machines.action("nocloud"));
    machines.configure("same-by-ec2", machines.action("ec2"));
    machines.boot(&trees);

    for tree in trees {
        machines.configure(
            tree,
            machines.action(if tree == "same-by-ec2" { "ec2" } else { "nocloud" }),
        );
    }
    let booted = machines.boot(&trees);
    assert_eq!(booted[..2], [as_asked("NoCloud"), as_asked("NoCloud")]);
    for again in &booted[2..] {
        assert!(
            again["is_first_boot"] == false && again["config"] == "{'from': 'ours'}",
            "{again}"
        );
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn what_is_not_asked_for_is_left_to_the_image_and_another_seed_does_not_win() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let machines = Machines::new(fixture);
    let only_dhcp = || machines.action("nocloud").set("NODE_ADDRESS", "");
    machines.image("own", true, &[("10_own.cfg", OWN_NETWORK)]);
    // The overrides of the first run must not outlast the second.
    machines.configure("own", machines.action("nocloud"));
    assert!(machines.configure("own", only_dhcp()).contains("10_own.cfg keeps a network"));
    let by_hand = "99-disable-network-config.cfg";
    let by_installer = "subiquity-disable-cloudinit-networking.cfg";
    for (switch, path, content) in [
        (by_hand, "etc/netplan/50-cloud-init.yaml", OWN_NETWORK),
        (by_hand, "etc/sysconfig/network/ifcfg-eth0", "BOOTPROTO=static\n"),
        (by_installer, "etc/netplan/00-installer-config.yaml", "network:\n  bonds: {bond0: {}}\n"),
    ] {
        fixture.sh("rm -rf static");
        machines.image("static", true, &[(switch, NETWORK_OFF), (path, content)]);
        assert!(machines.configure("static", only_dhcp()).contains("keeps a network"), "{path}");
        assert_eq!(fixture.get(&format!("static/{path}")), content.as_bytes());
        assert!(!fixture.path("static/etc/cloud/cloud.cfg.d/zz_tinplate.cfg").exists(), "{path}");
    }
    machines.image("installed", true, OVERRIDDEN_CONFIGS[0]);
    machines.configure("installed", only_dhcp());
    machines.image("volume", true, &[]);
    machines.configure("volume", machines.action("nocloud"));
    fixture.put("volume/cidata/user-data", "#cloud-config\nfrom: volume\n");
    fixture.put("volume/cidata/meta-data", "instance-id: theirs\n");

    let booted = machines.boot(&["own", "installed", "volume"]);
    assert_eq!(booted[0]["network"]["ethernets"], json!({"ens33": {"dhcp4": true}}));
    assert_eq!(booted[1]["network"]["ethernets"]["primary"]["dhcp4"], true);
    assert_eq!(booted[2], as_asked("NoCloud"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_kernel_argument_that_overrides_the_seed_gets_a_warning() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.put("tree/etc/cloud/cloud.cfg", "");
    fixture.put("tree/boot/vmlinuz", "kernel");
    fixture.put(
        "tree/boot/grub/grub.cfg",
        "menuentry a {\n linux /boot/vmlinuz 'ds=nocloud;s=/hunter2/'\n}\n",
    );
    fixture.put("user-data", USER_DATA);
    make_disk(fixture, "tree");
    let log = userdata2disk(fixture, "user-data").succeeds().log;
    assert!(log.contains("the kernel argument ds=") && !log.contains("hunter2"), "{log}");
}
