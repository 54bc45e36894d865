//! Patching a machine config and getting a node to accept it.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use tinplate_action::settings::List;
use tinplate_action::{log, signal};
use tonic::{Code, Status};

use crate::api::messages::{Applied, ApplyMode, ApplyRequest};
use crate::api::resources::Stage;
use crate::api::{Mode, Node, is_lost};
use crate::config::MachineConfig;
use crate::endpoint::NoConnection;
use crate::output::Output;
use crate::target::Target;
use crate::{Access, AccessSettings, Mac, TargetSettings, pki};
use tinplate_action::retry::{AttemptError, bail_permanent, bail_transient};

/// A node closes its maintenance API when it accepts a config. If it then refuses connections for
/// this long and never falls silent, it has not restarted instead.
const CLOSED_FOR_GOOD: Duration = Duration::from_secs(20);

/// The settings of talos-apply.
#[derive(clap::Args)]
#[group(id = "apply")]
pub struct Settings {
    #[command(flatten)]
    target: TargetSettings,
    /// A strategic-merge or JSON 6902 patch, or a list of files as @path or @URL
    #[arg(long, env)]
    config_patch: Option<String>,
    /// auto, no-reboot, reboot, staged or try, as in talosctl
    #[arg(long, env, default_value = "auto", ignore_case = true)]
    apply_mode: ApplyMode,
    /// In maintenance, send only to a node that shows one of these fingerprints on its console
    #[arg(long, env)]
    cert_fingerprint: Option<List<Fingerprint>>,
    /// Send only to a node that has a card with one of these MAC addresses
    #[arg(long, env)]
    expect_mac: Option<List<Mac>>,
    /// Never send to a node in maintenance, which cannot be verified
    #[arg(long, env)]
    require_mtls: bool,
    /// Have the node check the config without taking it
    #[arg(long, env)]
    dry_run: bool,
    /// Write the patched config to this file, with mode 0600, and contact no node
    #[arg(long, env)]
    output: Option<PathBuf>,
    #[command(flatten)]
    access: AccessSettings,
}

#[derive(Clone)]
struct Fingerprint(String);

impl FromStr for Fingerprint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_digest = BASE64_STANDARD.decode(text).is_ok_and(|bytes| bytes.len() == 32);
        is_digest.then(|| Self(text.into())).ok_or("a fingerprint is 44 characters of base64")
    }
}

impl Settings {
    /// Does the action's job.
    pub fn run(&self) -> anyhow::Result<()> {
        let output = self.output.as_ref().map(|path| Output::check("OUTPUT", path)).transpose()?;
        let target = self.target.target();
        let mut access = self.access.load()?;
        let mut config = access.config.take().with_context(|| match access.talosconfig {
            Some(_) => "a talosconfig was given, but no machine config; set MACHINE_CONFIG",
            None => "MACHINE_CONFIG must be set; --help has an example",
        })?;
        self.patch(&mut config, &access).context("CONFIG_PATCH")?;
        if let Some(output) = output {
            output.write(config.text().as_bytes())?;
            log::info(format_args!("wrote the config to {output}; no node was contacted"));
            return Ok(());
        }
        ensure!(
            config.main().is_some(),
            "MACHINE_CONFIG has no document with `machine:`, so the node would stay in maintenance; \
             give the whole config"
        );
        access.config = Some(config.clone());
        let mut delivery = Delivery {
            settings: self,
            target: target?,
            config,
            awaits_proof: false,
            up_since: None,
        };
        access.deadline.poll(|| delivery.attempt(&access))
    }

    fn patch(&self, config: &mut MachineConfig, access: &Access) -> anyhow::Result<()> {
        let Some(patch) = &self.config_patch else { return Ok(()) };
        let Some(files) = patch.strip_prefix('@') else {
            // Trimming took the line end that a last block of text would keep.
            return config.patch(&format!("{patch}\n"));
        };
        let is_separator = |c: char| c == ',' || c.is_whitespace();
        let mut sources: Vec<String> = Vec::new();
        for piece in files.split('@') {
            match sources.last_mut() {
                Some(last) if !last.ends_with(is_separator) => *last += &format!("@{piece}"),
                _ => sources.push(piece.to_owned()),
            }
        }
        sources.iter().map(|source| source.trim_end_matches(is_separator)).try_for_each(|source| {
            let text = access.read(source)?;
            config.patch(&text).with_context(|| tinplate_action::redact::url(source))
        })
    }

    /// Holds back the config from a node that the settings rule out.
    fn admit(&self, node: &Node) -> Result<(), AttemptError> {
        if let Some(List(expected)) = &self.expect_mac {
            let macs = node.macs().map_err(|status| node.classify(status))?;
            if macs.is_empty() {
                bail_transient!("{node} does not tell its MAC addresses yet");
            }
            if !expected.iter().any(|mac| macs.contains(mac)) {
                bail_permanent!(
                    "{node} is another machine than EXPECT_MAC names: it has {}; the config was not \
                     sent, so check the address",
                    macs.iter().map(Mac::to_string).collect::<Vec<_>>().join(", ")
                );
            }
        }
        if !node.is_in_maintenance() {
            return Ok(());
        }
        if self.require_mtls {
            bail_permanent!(
                "{node} is in maintenance, where it cannot be verified, and REQUIRE_MTLS is set; the \
                 config was not sent, so deliver it another way or unset that"
            );
        }
        let shown = pki::fingerprint(&node.certificate)?;
        if self.cert_fingerprint.as_ref().is_some_and(|all| !all.0.iter().any(|it| it.0 == shown)) {
            bail_permanent!(
                "{node} has the fingerprint {shown}, which is not in CERT_FINGERPRINT; the config \
                 was not sent, so read its console again: the key changes with its addresses"
            );
        }
        Ok(())
    }
}

struct Delivery<'a> {
    settings: &'a Settings,
    target: Target,
    config: MachineConfig,
    /// Whether the config was last sent to a node in maintenance, and its reply lost.
    awaits_proof: bool,
    /// When that was, unless the machine has been away since.
    up_since: Option<Instant>,
}

impl Delivery<'_> {
    fn attempt(&mut self, access: &Access) -> Result<(), AttemptError> {
        let node = match self.target.reach(&access.credentials()?) {
            Ok(node) => node,
            Err(failure) if failure.is_transient() && self.awaits_proof => {
                return self.still_closed(failure.error);
            }
            Err(failure) => return Err(failure),
        };
        let in_maintenance = node.is_in_maintenance();
        if self.awaits_proof && node.is_of_the_cluster() {
            log::info(format_args!("the reply was lost, but {node} now runs with the config's CA"));
            return Ok(());
        }
        if in_maintenance {
            match node.status().map(|status| status.stage()) {
                Ok(Stage::Maintenance) => {}
                Ok(stage) => bail_transient!("{node} is {stage}"),
                Err(status) => {
                    bail_transient!("{node} does not answer as Talos does: {}", status.message())
                }
            }
        }
        self.settings.admit(&node)?;

        let (mode, dry_run) = (self.settings.apply_mode.into(), self.settings.dry_run);
        signal::stop_leaves("the node may have accepted the config");
        match node.apply(ApplyRequest { data: self.config.text().into(), mode, dry_run }) {
            Ok(applied) => {
                self.report(&node, &applied);
                Ok(())
            }
            Err(status) => {
                if is_lost(&status) && !dry_run {
                    (self.awaits_proof, self.up_since) = (in_maintenance, Some(Instant::now()));
                }
                Err(self.refusal(&node, &status))
            }
        }
    }

    /// A worker's API stays closed until a control plane answers, so it cannot be asked.
    fn still_closed(&mut self, error: anyhow::Error) -> Result<(), AttemptError> {
        let is_refused = matches!(error.downcast_ref(), Some(NoConnection::Refused));
        if !is_refused && error.is::<NoConnection>() {
            self.up_since = None;
        }
        let has_lasted = self.up_since.is_some_and(|since| since.elapsed() >= CLOSED_FOR_GOOD);
        if !(is_refused && has_lasted && self.config.is_worker()) {
            return Err(AttemptError::transient(
                error.context("the config was sent and its reply lost"),
            ));
        }
        log::warn(format_args!(
            "the reply was lost, but {} then closed its maintenance API and has kept it closed, as \
             a worker does that has accepted a config",
            self.target.node
        ));
        Ok(())
    }

    fn refusal(&self, node: &Node, status: &Status) -> AttemptError {
        let message = self.config.scrub(status.message());
        match status.code() {
            // Another apply is under way, or the restart that one began.
            Code::FailedPrecondition => {
                AttemptError::transient(anyhow!("{node} is busy: {message}"))
            }
            Code::InvalidArgument | Code::Unknown => {
                anyhow!("{node} refuses the config: {message}; check it with `talosctl validate`")
                    .into()
            }
            Code::Unimplemented => anyhow!("{node} refuses: {message}; use APPLY_MODE=auto").into(),
            code => node.classify(Status::new(code, message)),
        }
    }

    fn report(&self, node: &Node, applied: &Applied) {
        for warning in &applied.warnings {
            log::warn(format_args!("Talos warns: {}", self.config.scrub(warning)));
        }
        // The details are left out: a dry run's hold a diff, with the old config's secrets.
        let outcome = match (&node.mode, applied.mode()) {
            (Mode::Maintenance, _) => "and leaves maintenance",
            (_, ApplyMode::Reboot) => "and reboots",
            (_, ApplyMode::Staged) => "for its next boot",
            (_, ApplyMode::Try) => "for a minute, after which it goes back",
            _ => "without a reboot",
        };
        match self.settings.dry_run {
            true => {
                log::info(format_args!("dry run: {node} finds the config valid; nothing changed"))
            }
            false => log::info(format_args!("{node} has accepted the config {outcome}")),
        }
    }
}
