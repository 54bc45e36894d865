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
use tinplate_tinkerbell::Action;

use self::archive::{manifest_of, with_manifest};
use self::places::Places;
use super::agent::Engine;
use super::report::say;
use super::steps::own_name;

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
        let (mut missing, mut silence) = (BTreeMap::new(), None);
        for action in actions {
            let (image, own) = (&action.image, own_name(action));
            let known = images.names.get(image).or(images.names.get(&format!("{image}:latest")));
            let name = if let Some(name) = known {
                name.clone()
            } else if let Some(archive) = own.and_then(|name| places.archive_of(name)) {
                images.add(&archive)?
            } else {
                match (host_with(image).await, own) {
                    (Ok(Some(docker)), _) => {
                        if own.is_some() {
                            say(format_args!("Taking {image} from this host's Docker"));
                        }
                        images.copy(&docker, image).await?;
                    }
                    (Ok(None), Some(name)) => _ = missing.insert(&**image, name),
                    (Err(error), Some(name)) => {
                        silence = Some(error);
                        missing.insert(&**image, name);
                    }
                    (Ok(None), None) => bail!(
                        "{image} is not here; `docker pull` it first, or give --load or --substitute"
                    ),
                    (Err(error), None) => bail!(
                        "cannot ask this host's Docker for {image}; start it, or give --load or --substitute: {error}"
                    ),
                }
                image.clone()
            };
            images.names.insert(image.clone(), name);
        }
        ensure!(missing.is_empty(), places.advice(&missing, silence.map(|it| it.to_string())));
        Ok(images)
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
        let mut read = || {
            let mut archive = std::fs::read(path)?;
            let mut manifest = manifest_of(&archive)?;
            let mut first = None;
            for (index, image) in manifest.iter_mut().enumerate() {
                let tags = image["RepoTags"].as_array().into_iter().flatten();
                let tags: Vec<_> = tags.filter_map(Value::as_str).map(str::to_owned).collect();
                let own = self
                    .repository
                    .as_ref()
                    .map(|it| format!("{it}:{}-{index}", self.archives.len()));
                let name = own.or(tags.first().cloned()).context("an image in it has no tag")?;
                image
                    .as_object_mut()
                    .context("its manifest is damaged")?
                    .insert("RepoTags".into(), json!([name]));
                self.names.extend(tags.into_iter().map(|tag| (tag, name.clone())));
                first = first.or(Some(name));
            }
            if self.repository.is_some() {
                archive = with_manifest(&archive, &manifest)?;
            }
            self.archives.push(archive.into());
            first.context("it holds no image")
        };
        read().with_context(|| format!("cannot use the image archive {}", path.display()))
    }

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
