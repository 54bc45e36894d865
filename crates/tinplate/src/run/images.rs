//! Getting each action's image into a machine that can reach no registry.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bollard::Docker;
use bollard::query_parameters::ImportImageOptions;
use bytes::Bytes;
use futures_util::TryStreamExt;
use tinplate_template::Action;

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
    /// The names of tinplate's images inside their archives, by their names in the template.
    own: BTreeMap<String, String>,
}

impl Images {
    /// Finds every image before the machine starts, so that a missing one is reported at once.
    pub async fn gather(actions: &[Action], options: &Options) -> anyhow::Result<Self> {
        let mut images = Self { archives: Vec::new(), own: BTreeMap::new() };
        let mut held = BTreeSet::new();
        for path in &options.load {
            held.extend(images.add(path)?);
        }
        for action in actions {
            let image = &action.image;
            if held.contains(image) || held.contains(&format!("{image}:latest")) {
                continue;
            }
            match own_name(action) {
                Some(name) => {
                    let tags = images.add(&options.archive_of(name)?)?;
                    images.own.insert(image.clone(), tags.into_iter().next().context("it has no tag")?);
                }
                None => images.archives.push(from_host(image).await.with_context(|| {
                    format!("the machine cannot pull {image}; `docker pull` it here first, or give --load")
                })?),
            }
            held.insert(image.clone());
        }
        Ok(images)
    }

    /// Adds an archive, and returns the tags in it.
    fn add(&mut self, path: &Path) -> anyhow::Result<Vec<String>> {
        let mut read = || {
            let archive = std::fs::read(path)?;
            let tags = tags_in(&archive)?;
            self.archives.push(archive.into());
            anyhow::Ok(tags)
        };
        read().with_context(|| format!("cannot use the image archive {}", path.display()))
    }

    pub async fn load(&self, docker: &Docker) -> anyhow::Result<()> {
        for archive in &self.archives {
            let body = bollard::body_full(archive.clone());
            let progress = docker.import_image(ImportImageOptions::default(), body, None);
            progress
                .try_collect::<Vec<_>>()
                .await
                .context("the machine's Docker refused an image")?;
        }
        Ok(())
    }

    /// What the machine's Docker calls the action's image.
    pub fn name_for<'a>(&'a self, action: &'a Action) -> &'a str {
        self.own.get(&action.image).unwrap_or(&action.image)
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

fn tags_in(archive: &[u8]) -> anyhow::Result<Vec<String>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry.context("it is not a plain tar")?;
        if entry.path()?.as_os_str().to_string_lossy().trim_start_matches("./") == "manifest.json" {
            let manifest: Vec<serde_json::Value> = serde_json::from_reader(entry)?;
            let tags = manifest.iter().filter_map(|image| image["RepoTags"].as_array()).flatten();
            return Ok(tags.filter_map(|tag| Some(tag.as_str()?.to_owned())).collect());
        }
    }
    bail!("it has no manifest.json; make it with `docker save`")
}

async fn from_host(image: &str) -> anyhow::Result<Bytes> {
    ensure!(!image.contains('@'), "an image that is named by digest cannot be copied; use a tag");
    let docker = Docker::connect_with_defaults()?.negotiate_version().await?;
    let pieces: Vec<_> = docker.export_image(image).try_collect().await?;
    Ok(pieces.concat().into())
}
