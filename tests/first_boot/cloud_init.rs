//! The real cloud-init, in a debootstrapped Debian.

use tinplate_rig::{Service, debian};

use super::Host;
use super::workflow::{MAC, hardware, shipped};
use crate::vm;

/// The steps and settings of the Cluster API provider's default template, with tinplate's images.
const PROVIDERS_DEFAULT: &str = r#"
version: "0.1"
name: node1
global_timeout: 6000
tasks:
  - name: node1
    worker: "{{.device_1}}"
    volumes: ["/dev:/dev", "/dev/console:/dev/console", "/lib/firmware:/lib/firmware:ro"]
    actions:
      - name: stream image
        image: tinplate/oci2disk
        timeout: 600
        environment:
          IMG_URL: REGISTRY/debian:v1.zs
          DEST_DISK: {{ index .Hardware.Disks 0 }}
          COMPRESSED: true
      - name: add the cloud-init config
        image: tinplate/writefile
        timeout: 90
        environment:
          DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 1 }}
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/cloud.cfg.d/10_tinkerbell.cfg
          UID: 0
          GID: 0
          MODE: 0600
          DIRMODE: 0700
          CONTENTS: |
            datasource:
              Ec2:
                metadata_urls: ["http://192.0.2.1:50061"]
                strict_id: false
            manage_etc_hosts: localhost
      - name: choose the datasource
        image: tinplate/writefile
        timeout: 90
        environment:
          DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 1 }}
          FS_TYPE: ext4
          DEST_PATH: /etc/cloud/ds-identify.cfg
          UID: 0
          GID: 0
          MODE: 0600
          DIRMODE: 0700
          CONTENTS: |
            datasource: Ec2
      - name: kexec image
        image: tinplate/kexec
        timeout: 90
        pid: host
        environment:
          BLOCK_DEVICE: {{ formatPartition ( index .Hardware.Disks 0 ) 1 }}
          FS_TYPE: ext4
          IMAGE: quay.io/tinkerbell/actions/kexec
          WAIT_SECONDS: 5
        volumes: ["/var/run/docker.sock:/var/run/docker.sock"]
"#;

/// As Cluster API's is, it is Jinja that uses the metadata.
const USER_DATA: &str = "## template: jinja
#cloud-config
write_files:
- path: /joined
  content: 'joining as {{ ds.meta_data.local_hostname }}'
runcmd:
- echo \"$(cat /joined) on $(hostname) at $(hostname -I)\"
";

impl Host<'_> {
    /// Runs `script` in the system on the first disk, after cloud-init's first two stages.
    fn after_cloud_init(&self, script: &str) -> String {
        let script = format!(
            "/usr/lib/cloud-init/ds-identify; cloud-init init --local; cloud-init init; {script}"
        );
        let run = self
            .action("cexec")
            .set("BLOCK_DEVICE", &self.disks[0].path)
            .set("PARTITION", "1")
            .set("CHROOT", "y");
        run.set("DEFAULT_INTERPRETER", "/bin/sh -ec").set("CMD_LINE", script).succeeds().log
    }
}

host_tests! {
    /// Two steps are added for what only a machine has: EFI variables and a driver for FAT.
    fn the_debian_template_boots_and_cloud_init_applies_the_host_name_and_user_data(host) {
        host.put("hardware.json", hardware(&["/dev/vda"], USER_DATA));
        let more = "      - {name: esp, image: tinplate/writefile, timeout: 120, environment: {DEST_DISK: /dev/vda15, DEST_PATH: /EFI/a/note, CONTENTS: on FAT, UID: 7, MODE: 0600}}
      - {name: chroot, image: tinplate/cexec, timeout: 120, environment: {BLOCK_DEVICE: /dev/vda1, CHROOT: y, CMD_LINE: 'grep -H . /boot/efi/EFI/a/note; ls /sys/firmware/efi/efivars'}}
      - name: boot\n";
        let template = shipped("debian", "image").replace("      - name: boot\n", more);
        let options = format!("--uefi --hardware hardware.json --image {:?} --boot-timeout 600 --expect 'joining as'", debian::cloud_image().unwrap());
        let finished = vm::run(host, &template, &options);
        assert_eq!(finished.code, Some(0), "{}", finished.log);
        finished.assert_logged(&[
            "found cloud-init", "/boot/efi/EFI/a/note:on FAT", "BootOrder-", "Workflow SUCCESS", "Starting new kernel",
            "joining as node1 on node1 at 192.0.2.10",
        ]);
    }

    fn the_cluster_api_providers_default_template_boots(host) {
        let options = format!("--disk disk --disk-size 1G --image {:?} --expect 'command line: root=UUID='", debian::cloud_image().unwrap());
        let finished = vm::run(host, PROVIDERS_DEFAULT, &options);
        assert_eq!(finished.code, Some(0), "{}", finished.log);
        finished.assert_logged(&["10_tinkerbell.cfg", "ds-identify.cfg", "Workflow SUCCESS", "Starting new kernel", "Debian 12"]);
    }

    /// The virtual machine has no registry, and its metadata service no listings for cloud-init.
    fn the_providers_default_template_pulls_from_a_registry_and_points_cloud_init_at_the_service(host) {
        host.sh(&format!("cp {:?} image; truncate -s 512M disk", debian::cloud_image().unwrap()));
        let _service = host.metadata_service(USER_DATA);
        let config = "version: 0.1\nstorage: {filesystem: {rootdirectory: store}}\nhttp: {addr: '127.0.0.1:PORT'}\n";
        let registry = Service::start(host, "registry.yml", config, "docker-registry serve registry.yml").unwrap();
        let registry = format!("127.0.0.1:{}", registry.port);
        host.sh(&format!("HOME=$PWD oras push --plain-http {registry}/debian:v1.zs image"));
        let root = format!("{}p1", host.plug("disk"));
        let steps = host.run_template(&PROVIDERS_DEFAULT.replace("REGISTRY", &registry));
        assert!(steps[3].last_record()["kernel"].as_str().unwrap().starts_with("/boot/vmlinuz"));
        assert_eq!(host.inside(&root, "stat -c %a etc/cloud etc/cloud/ds-identify.cfg | xargs"), "755 600");
        let log = host.after_cloud_init("echo $(cat /joined) on $(hostname) by $(cloud-id)");
        assert!(log.contains("joining as from-metadata on from-metadata by ec2"), "{log}");
    }

    fn cloud_init_reads_a_static_network_from_the_seed_and_can_be_sent_to_the_service_instead(host) {
        host.sh(&format!("zstd -q -d {:?} -o disk", debian::cloud_image().unwrap()));
        let _service = host.metadata_service(USER_DATA);
        host.sh(&format!("ip link add lan address {MAC} type veth peer name other"));
        let disk = host.plug("disk");
        let configure = |datasource| {
            let run = host.action("userdata2disk").set("DEST_DISK", &disk).set("CLOUD_INIT_DATASOURCE", datasource);
            let run = run.set("USER_DATA_URL", "http://192.0.2.1:7080/2009-04-04/user-data").set("NODE_MAC", MAC);
            run.set("NODE_ADDRESS", "198.51.100.10/24").set("NODE_GATEWAY", "198.51.100.1").set("NODE_DNS", "198.51.100.53")
        };
        let report = "echo $(cat /joined) on $(hostname) by $(cloud-id); cat /etc/network/interfaces.d/*; cloud-init clean; rm /joined";
        let network = ["iface lan inet static", "address 198.51.100.10/24", "dns-nameservers 198.51.100.53", "default gw 198.51.100.1"];
        for (datasource, hostname, expected) in [
            ("nocloud", "", "joining as from-metadata on from-metadata by nocloud"),
            ("ec2", "no", "joining as from-metadata on no by ec2"),
        ] {
            configure(datasource).set("NODE_HOSTNAME", hostname).succeeds();
            let log = host.after_cloud_init(report);
            assert!(network.iter().chain([&expected]).all(|text| log.contains(text)), "{log}");
        }
        assert_eq!(host.inside(&format!("{disk}p1"), "find var/lib/cloud/seed -type f"), "");
    }
}
