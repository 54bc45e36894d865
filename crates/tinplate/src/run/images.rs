//! Getting each action's image into an engine, with no registry.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bollard::Docker;
use bollard::query_parameters::ImportImageOptions;
use bytes::Bytes;
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tinplate_template::Action;

use super::agent::Engine;
use super::steps::own_name;

#[derive(clap::Args)]
#[group(id = "action_images")]
pub struct Options {
    /// Where the archives of tinplate's own actions are [default: target/dist/amd64]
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
    /// Finds every image before anything runs, so that a missing one is reported at once.
    /// With a `repository` they are for the host's engine, and otherwise for a machine's.
    pub async fn gather(
        actions: impl Iterator<Item = &Action>,
        options: &Options,
        repository: Option<String>,
    ) -> anyhow::Result<Self> {
        let mut images = Self { archives: Vec::new(), names: BTreeMap::new(), repository };
        for path in &options.load {
            images.add(path)?;
        }
        for action in actions {
            let image = &action.image;
            let known = images.names.get(image).or(images.names.get(&format!("{image}:latest")));
            let name = match (known, own_name(action)) {
                (Some(name), _) => name.clone(),
                (None, Some(name)) => images.add(&options.archive_of(name)?)?,
                (None, None) => {
                    let copy = from_host(image, images.repository.is_none()).await;
                    images.archives.extend(copy.with_context(|| {
                        format!("{image} is not here; `docker pull` it first, or give --load or --substitute")
                    })?);
                    image.clone()
                }
            };
            images.names.insert(image.clone(), name);
        }
        Ok(images)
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

impl Options {
    fn archive_of(&self, name: &str) -> anyhow::Result<PathBuf> {
        let beside_binary = std::env::current_exe()
            .ok()
            .and_then(|it| Some(it.parent()?.with_file_name("dist/amd64")));
        let usual = [PathBuf::from("target/dist/amd64")].into_iter().chain(beside_binary).collect();
        let directories: Vec<_> = self.images.clone().map_or(usual, |given| vec![given]);
        let mut archives =
            directories.iter().map(|directory| directory.join(format!("{name}.tar")));
        archives.find(|archive| archive.is_file()).with_context(|| {
            format!(
                "there is no {name}.tar in {}; build tinplate's images with `cargo xtask dist`, and \
                 name their directory with --images",
                directories[0].display()
            )
        })
    }
}

fn name_of(entry: &tar::Entry<&[u8]>) -> String {
    String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned()
}

fn manifest_of(archive: &[u8]) -> anyhow::Result<Vec<Value>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry.context("it is not a plain tar")?;
        if name_of(&entry) == "manifest.json" {
            return Ok(serde_json::from_reader(entry)?);
        }
    }
    bail!("it has no manifest.json; make it with `docker save`")
}

/// `archive` with `manifest` as its only list of tags.
fn with_manifest(archive: &[u8], manifest: &[Value]) -> anyhow::Result<Vec<u8>> {
    let mut copy = tar::Builder::new(Vec::new());
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let mut header = entry.header().clone();
        match &*name_of(&entry) {
            "index.json" | "oci-layout" | "repositories" => {}
            "manifest.json" => {
                let text = serde_json::to_vec(manifest)?;
                header.set_size(text.len() as u64);
                copy.append_data(&mut header, "manifest.json", &*text)?;
            }
            _ => copy.append(&header, entry)?,
        }
    }
    Ok(copy.into_inner()?)
}

/// Checks that the host's engine has `image`, and gives an archive of it if asked to.
async fn from_host(image: &str, copy: bool) -> anyhow::Result<Option<Bytes>> {
    let docker = Docker::connect_with_defaults()?.negotiate_version().await?;
    docker.inspect_image(image).await?;
    if !copy {
        return Ok(None);
    }
    ensure!(!image.contains('@'), "an image that is named by digest cannot be copied; use a tag");
    let pieces: Vec<_> = docker.export_image(image).try_collect().await?;
    Ok(Some(pieces.concat().into()))
}
