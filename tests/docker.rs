//! The images, under the host's Docker. No container here is privileged or sees the host's devices.

use tinplate_rig::{Finished, needs, paths};

use crate::bench::Bench;

/// An image of the test's own, removed when this is dropped.
pub struct Image<'a>(&'a Bench, pub String);

impl<'a> Image<'a> {
    pub fn built(bench: &'a Bench, action: &str) -> Self {
        let unique = bench.path("").file_name().unwrap().to_string_lossy().to_lowercase();
        let image = Self(bench, format!("tinplate-test/{action}:{unique}"));
        let root = paths::workspace("");
        bench.sh(&format!(
            "cd {root:?}; docker build -f Dockerfile.actions --build-arg ACTION={action} --build-arg ARCH={:?} -t {} .",
            paths::tested().file_name().unwrap(),
            image.1
        ));
        image
    }

    fn loaded(bench: &'a Bench, action: &str) -> Self {
        let archive = paths::tested().join(format!("{action}.tar"));
        let said = bench.sh(&format!("docker load -i {archive:?}"));
        Self(bench, said.rsplit(' ').next().unwrap().to_owned())
    }

    fn run(&self, options: &str) -> Finished {
        let script =
            format!("docker run --rm --network none -v \"$PWD:/work\" {options} {} reboot", self.1);
        self.0.shell(&script).output().into()
    }

    /// How it starts, and the mode, owner and content of each file in its layers.
    fn essence(&self) -> String {
        let config = "{{.Architecture}} {{.Config.Entrypoint}} {{.Config.Cmd}} {{.Config.Env}} {{.Config.Labels}}";
        self.0.sh(&format!(
            "docker inspect -f '{config}' {0}; rm -rf saved; mkdir saved; docker save {0} | tar -xC saved; cd saved
             for layer in $(sed -E 's/.*\"Layers\":\\[([^]]*).*/\\1/; s/[\",]/ /g' manifest.json); do
                 bsdtar -cf - --format mtree --options '!all,mode,uid,size,sha256' @$layer
             done",
            self.1
        ))
    }
}

impl Drop for Image<'_> {
    fn drop(&mut self) {
        let _ = self.0.run(&format!("docker rmi {}", self.1));
    }
}

rig_tests! {
    fn the_archive_and_the_dockerfile_give_equivalent_images_that_run(bench) {
        if !needs::docker() {
            return;
        }
        for action in paths::actions().unwrap() {
            let images = [Image::built(bench, &action), Image::loaded(bench, &action)];
            assert_eq!(images[1].1, format!("tinplate/{action}:{}", env!("CARGO_PKG_VERSION")));
            assert!(images[0].essence().contains("./action mode=755"), "{}", images[0].essence());
            assert_eq!(images[0].essence(), images[1].essence());
            for image in &images {
                image.run("-e TEXT_LOGGING=maybe -e DRY_RUN=true").assert_failed_with(&[&action]);
            }
        }
    }

    fn image2disk_resolves_names_and_writes_a_disk_from_its_container(bench) {
        if !needs::docker() {
            return;
        }
        bench.raw(4);
        bench.sh("zstd -q raw");
        tinplate_rig::data::write_used_disk(&bench.path("disk"), 8).unwrap();
        let image = Image::built(bench, "image2disk");
        let by_name = "--add-host images.test:127.0.0.1 -e IMG_URL=http://images.test/a -e RETRY_ENABLED=no";
        image.run(&format!("{by_name} -e DEST_DISK=/work/disk")).assert_failed_with(&["Connection refused"]);
        let finished = image.run("-e IMG_URL=/work/raw.zst -e DEST_DISK=/work/disk");
        assert_eq!(finished.code, Some(0), "{}", finished.log);
        bench.assert_written("a container");
    }
}
