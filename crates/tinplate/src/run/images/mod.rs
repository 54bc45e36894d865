//! Getting each action's image into an engine, with no registry.

mod archive;
mod places;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::ImportImageOptions;
use bytes::Bytes;
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tinplate_tinkerbell::{Action, ImageOrigin};

use self::archive::{manifest_of, with_manifest};
use self::places::Places;
use super::agent::Engine;
use super::terminal::say;

#[derive(clap::Args)]
#[group(id = "action_images")]
pub struct Options {
    /// Where the archives of tinplate's own actions are [default: target/dist/ARCH, then
    /// tinplate/images in ~/.local/share and in PREFIX/share]
    #[arg(long, value_name = "DIR", env = "TINPLATE_IMAGES")]
    images: Option<PathBuf>,
    /// An archive of other images, as `docker save` writes it; else the host's Docker supplies them
    #[arg(long, value_name = "FILE")]
    load: Vec<PathBuf>,
}

/// Image archives, ready to load.
pub struct Images {
    archives: Vec<Bytes>,
    /// What the engine will call an image, by its name in the template or in an archive.
    names: BTreeMap<String, String>,
    /// In the host's engine, images are loaded under this name, so as not to move the user's tags.
    repository: Option<String>,
}

impl Images {
    /// Finds every image before anything runs, so that the missing ones are reported at once.
    /// With a `repository` they are for the host's engine, and otherwise for a machine's.
    pub async fn gather(
        actions: impl Iterator<Item = &Action>,
        options: &Options,
        repository: Option<String>,
    ) -> anyhow::Result<Self> {
        let architecture = if repository.is_some() { places::HOST } else { places::MACHINE };
        let places = Places::new(options.images.as_deref(), architecture)?;
        let mut images = Self { archives: Vec::new(), names: BTreeMap::new(), repository };
        for path in &options.load {
            images.add(path)?;
        }
        // Our own images that are nowhere, each with its action's name.
        let mut missing = BTreeMap::new();
        let mut docker_error = None;
        for action in actions {
            let image = action.image.as_str();
            let our_action = match action.origin() {
                ImageOrigin::Tinplate(name) => Some(name),
                _ => None,
            };
            if let Some(name) = images.find_in_archives(image, our_action, &places)? {
                images.names.insert(image.to_owned(), name);
                continue;
            }
            match (host_with(image).await, our_action) {
                (Ok(Some(docker)), _) => {
                    if our_action.is_some() {
                        say(format_args!("Taking {image} from this host's Docker"));
                    }
                    images.copy(&docker, image).await?;
                }
                (Ok(None), Some(name)) => {
                    missing.insert(image, name);
                }
                (Err(error), Some(name)) => {
                    docker_error = Some(error.to_string());
                    missing.insert(image, name);
                }
                (Ok(None), None) => bail!(
                    "{image} is not here; `docker pull` it first, or give --load or --substitute"
                ),
                (Err(error), None) => bail!(
                    "cannot ask this host's Docker for {image}; start it, or give --load or \
                     --substitute: {error}"
                ),
            }
            images.names.insert(image.to_owned(), image.to_owned());
        }
        ensure!(missing.is_empty(), places.advice(&missing, docker_error));
        Ok(images)
    }

    /// What the engine will call `image`, if it is here already or is one of our own archives.
    fn find_in_archives(
        &mut self,
        image: &str,
        our_action: Option<&str>,
        places: &Places,
    ) -> anyhow::Result<Option<String>> {
        let with_default_tag = format!("{image}:latest");
        if let Some(name) = self.names.get(image).or(self.names.get(&with_default_tag)) {
            return Ok(Some(name.clone()));
        }
        let archive = our_action.and_then(|action| places.archive_of(action));
        archive.map(|archive| self.add(&archive)).transpose()
    }

    /// Adds an image of the host's engine, unless that is where it will run.
    async fn copy(&mut self, host: &Docker, image: &str) -> anyhow::Result<()> {
        if self.repository.is_none() {
            ensure!(
                !image.contains('@'),
                "{image} is named by digest, and so cannot be copied to the machine; use a tag"
            );
            let pieces = host.export_image(image).try_collect::<Vec<_>>().await;
            let pieces = pieces.with_context(|| format!("cannot copy {image} out of Docker"))?;
            self.archives.push(pieces.concat().into());
        }
        Ok(())
    }

    /// Adds an archive, and returns what the engine will call its first image.
    fn add(&mut self, path: &Path) -> anyhow::Result<String> {
        let archive = std::fs::read(path).map_err(anyhow::Error::from);
        archive
            .and_then(|archive| self.add_bytes(archive))
            .with_context(|| format!("cannot use the image archive {}", path.display()))
    }

    fn add_bytes(&mut self, mut archive: Vec<u8>) -> anyhow::Result<String> {
        let mut manifest = manifest_of(&archive)?;
        let mut first_name = None;
        for (index, image) in manifest.iter_mut().enumerate() {
            let tags = image["RepoTags"].as_array().into_iter().flatten();
            let tags: Vec<_> = tags.filter_map(Value::as_str).map(str::to_owned).collect();
            let name = match &self.repository {
                Some(repository) => format!("{repository}:{}-{index}", self.archives.len()),
                None => tags.first().context("an image in it has no tag")?.clone(),
            };
            let fields = image.as_object_mut().context("its manifest is damaged")?;
            fields.insert("RepoTags".into(), json!([name]));
            self.names.extend(tags.into_iter().map(|tag| (tag, name.clone())));
            first_name.get_or_insert(name);
        }
        if self.repository.is_some() {
            archive = with_manifest(&archive, &manifest)?;
        }
        self.archives.push(archive.into());
        first_name.context("it holds no image")
    }

    /// Loads every archive into `engine`.
    pub async fn load(&self, engine: &Engine) -> anyhow::Result<()> {
        for archive in &self.archives {
            let body = bollard::body_full(archive.clone());
            let loading = engine.make(|docker| async move {
                docker
                    .import_image(ImportImageOptions::default(), body, None)
                    .try_collect::<Vec<_>>()
                    .await
            });
            loading.await.context("Docker refused an image")?;
        }
        Ok(())
    }

    /// What the engine calls the action's image.
    pub fn name_for<'a>(&'a self, action: &'a Action) -> &'a str {
        self.names.get(&action.image).unwrap_or(&action.image)
    }
}

/// The host's engine, if it has `image`.
async fn host_with(image: &str) -> Result<Option<Docker>, Error> {
    let docker = Docker::connect_with_defaults()?.negotiate_version().await?;
    match docker.inspect_image(image).await {
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        found => found.map(|_| Some(docker)),
    }
}
