//! Containers in the host's Docker that reach nothing of the host's, unless a flag says so.

mod confine;
mod gateway;
mod relay;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use bollard::Docker;
use bollard::models::VolumeCreateRequest;
use bollard::query_parameters::{
    ListContainersOptions, ListImagesOptions, ListVolumesOptions, RemoveImageOptions,
    RemoveVolumeOptions,
};
use tempfile::TempDir;

use self::confine::{Confinement, Source, VolumeKey};
pub use self::gateway::Routes;
pub use self::relay::serve_if_gateway;
use super::agent::{Engine, Exit, LABEL};
use super::drives::DiskFile;
use super::images::{self, Images};
use super::steps::PlannedStep;
use super::terminal::say;

#[derive(clap::Args)]
#[group(id = "sandbox")]
pub struct Options {
    /// Open the network (without --vm, Docker's network NAME); node and metadata stay stand-ins
    #[arg(long, value_name = "NAME")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "bridge")]
    pub network: Option<String>,
    /// Let the template's volume SOURCE be the host's own, or be PATH; else it is an empty one
    #[arg(long, value_name = "SOURCE[=PATH]", value_parser = host_volume)]
    volume: Vec<HostVolume>,
    /// Let actions mount, through loop devices; a hostile image can then escape its container
    #[arg(long, conflicts_with = "vm")]
    pub privileged: bool,
}

/// A volume of the template that the user lets be a path of the host.
#[derive(Clone)]
struct HostVolume {
    source: String,
    path: PathBuf,
}

fn host_volume(text: &str) -> Result<HostVolume, String> {
    let (source, path) = text.split_once('=').unwrap_or((text, text));
    let path = std::fs::canonicalize(path).map_err(|error| format!("{path}: {error}"))?;
    Ok(HostVolume { source: confine::tidy(source), path })
}

/// All that a run has in the host's Docker. Nothing is made before [`Sandbox::open`].
pub struct Sandbox<'a> {
    options: &'a Options,
    /// Beside the cache, since /tmp may be in RAM.
    pub scratch: TempDir,
    engine: OnceCell<Engine>,
}

/// A sandbox that is ready for actions.
pub struct Containers<'a> {
    engine: &'a Engine,
    images: Images,
    confinement: Confinement,
}

impl<'a> Sandbox<'a> {
    /// Checks the options against `steps`, and makes the scratch directory.
    pub fn new(options: &'a Options, steps: &[PlannedStep]) -> anyhow::Result<Self> {
        for HostVolume { source, .. } in &options.volume {
            let mut volumes = steps.iter().flat_map(|step| &step.action().volumes);
            ensure!(
                volumes.any(|volume| confine::source(volume) == *source),
                "--volume {source}: the template has no volume with that source"
            );
        }
        let root = tinplate_vm::cache::root()?;
        let scratch = std::fs::create_dir_all(&root)
            .and_then(|()| tempfile::Builder::new().prefix("run-").tempdir_in(&root))
            .with_context(|| format!("cannot use {}; set TINPLATE_CACHE", root.display()))?;
        Ok(Self { options, scratch, engine: OnceCell::new() })
    }

    /// Gets ready for `steps`. Their network has `routes`, and `hosts` are the names that it
    /// resolves. The machine's steps find `disks` at their device paths.
    pub async fn open(
        &self,
        steps: &[&PlannedStep],
        images: &images::Options,
        routes: &Routes,
        hosts: &[String],
        disks: Vec<DiskFile>,
        network: Option<&str>,
    ) -> anyhow::Result<Containers<'_>> {
        let docker = async { Docker::connect_with_defaults()?.negotiate_version().await }.await;
        let docker = docker.context(
            "cannot reach this host's Docker; start it, or use --vm, where only other workers' tasks need it",
        )?;
        let name = self.scratch.path().file_name().unwrap_or_default();
        let run = name.to_string_lossy().to_lowercase();
        let engine = self.engine.get_or_init(|| Engine::new(docker, &run));
        let actions = steps.iter().map(|step| step.action());
        let images = Images::gather(actions, images, Some(engine.prefix())).await?;
        images.load(engine).await?;

        let mut volumes = HashMap::new();
        for step in steps {
            for source in step.action().volumes.iter().map(|volume| confine::source(volume)) {
                let key = VolumeKey { worker: step.worker.clone(), source: source.clone() };
                if !volumes.contains_key(&key) {
                    volumes.insert(key, self.volume(engine, &source, volumes.len()).await?);
                }
            }
        }
        let directory = self.scratch.path().join("gateway");
        let gateway = gateway::start(engine, &directory, routes, hosts, network).await?;
        let confinement =
            Confinement { gateway, volumes, disks, may_mount: self.options.privileged };
        Ok(Containers { engine, images, confinement })
    }

    /// What stands for `source`. Each is a volume of its own, never a path below another's, where
    /// an action could have left a link to the host.
    async fn volume(&self, engine: &Engine, source: &str, number: usize) -> anyhow::Result<Source> {
        if let Some(volume) = self.options.volume.iter().find(|volume| volume.source == source) {
            return Ok(Source::Host(volume.path.clone()));
        }
        if confine::is_device_or_socket(source) {
            return Ok(Source::Withheld);
        }
        say(format_args!(
            "The volume {source} is an empty one; --volume {source}=PATH gives it a real one"
        ));
        let name = format!("{}-{number}", engine.prefix());
        let request = VolumeCreateRequest {
            name: Some(name.clone()),
            labels: engine.labels(),
            ..Default::default()
        };
        engine.make(|docker| async move { docker.create_volume(request).await }).await?;
        Ok(Source::Scratch(name))
    }

    /// Removes the run's containers, volumes and images.
    pub async fn close(&self) {
        let Some(engine) = self.engine.get() else { return };
        engine.settle().await;
        if let Err(error) = sweep(engine).await {
            say(format_args!(
                "Docker may still hold things with {} in their names: {error}",
                engine.run
            ));
        }
    }
}

/// Removes all that has the run's label or name.
async fn sweep(engine: &Engine) -> Result<(), bollard::errors::Error> {
    let docker = &engine.docker;
    let filter = |key: &str, value| Some(HashMap::from([(key.to_owned(), vec![value])]));
    let filters = filter("label", format!("{LABEL}={}", engine.run));
    let options =
        ListContainersOptions { all: true, filters: filters.clone(), ..Default::default() };
    let containers = docker.list_containers(Some(options)).await?;
    for id in containers.into_iter().filter_map(|container| container.id) {
        engine.remove(&id).await;
    }
    let volumes = docker.list_volumes(Some(ListVolumesOptions { filters })).await?.volumes;
    for volume in volumes.unwrap_or_default() {
        docker.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await?;
    }
    let options =
        ListImagesOptions { filters: filter("reference", engine.prefix()), ..Default::default() };
    let tags =
        docker.list_images(Some(options)).await?.into_iter().flat_map(|image| image.repo_tags);
    for tag in tags.filter(|tag| tag.starts_with(&format!("{}:", engine.prefix()))) {
        docker.remove_image(&tag, None::<RemoveImageOptions>, None).await?;
    }
    Ok(())
}

impl Containers<'_> {
    /// Runs a step to its end.
    pub async fn run(&self, step: &PlannedStep, number: usize) -> Exit {
        let image = self.images.name_for(step.action());
        self.engine.run(step.action(), number, image, self.confinement.of(step)).await
    }
}
