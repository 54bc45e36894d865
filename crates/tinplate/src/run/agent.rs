//! Running one action as the Tinkerbell agent's Docker runtime does.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::{
    CreateContainerOptions, LogsOptions, RemoveContainerOptions, StopContainerOptions,
};
use bollard::{API_DEFAULT_VERSION, Docker};
use futures_util::StreamExt;
use tinplate_template::Action;
use tokio::time::{sleep, timeout};

use super::report::{Outcome, Output};

/// The time between SIGTERM and SIGKILL.
const GRACE_SECONDS: i32 = 5;

/// Waits until the Docker at `address` answers.
pub async fn connect(address: SocketAddr) -> anyhow::Result<Docker> {
    loop {
        let docker =
            Docker::connect_with_http(&format!("http://{address}"), 86_400, API_DEFAULT_VERSION)?;
        // QEMU accepts the connection and says nothing while the guest is not yet listening.
        match timeout(Duration::from_secs(2), docker.ping()).await {
            Ok(Ok(_) | Err(Error::DockerResponseServerError { .. })) => {
                return Ok(docker.negotiate_version().await?);
            }
            _ => sleep(Duration::from_millis(200)).await,
        }
    }
}

/// Creates, runs and removes the container. The agent would report only after all three.
pub async fn run(docker: &Docker, action: &Action, number: usize, image: &str) -> Outcome {
    let safe = action.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c), "_");
    let name = format!("tinkerbell_{safe}_{number}");
    let mut output = Output::default();
    let outcome = {
        let mut running = std::pin::pin!(run_container(docker, action, &name, image, &mut output));
        let limit = Duration::from_secs(action.timeout.max(0).unsigned_abs());
        match timeout(limit, &mut running).await {
            Ok(Ok(0)) => Outcome::Success,
            Ok(Ok(code)) => Outcome::Failed(format!("exit code {code}")),
            Ok(Err(error)) => Outcome::Failed(format!("{error:#}")),
            Err(_) => {
                let options = StopContainerOptions { t: Some(GRACE_SECONDS), signal: None };
                let _ = docker.stop_container(&name, Some(options)).await;
                // Its last words say what the stop left behind.
                let _ = timeout(Duration::from_secs(2), running).await;
                Outcome::Timeout
            }
        }
    };
    output.finish();
    let options = RemoveContainerOptions { force: true, v: true, link: false };
    let _ = docker.remove_container(&name, Some(options)).await;
    outcome
}

async fn run_container(
    docker: &Docker,
    action: &Action,
    name: &str,
    image: &str,
    output: &mut Output,
) -> anyhow::Result<i64> {
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let config = ContainerCreateBody {
        image: Some(image.to_owned()),
        env: Some(action.environment.iter().map(|(key, value)| format!("{key}={value}")).collect()),
        cmd: Some(action.command.clone()).filter(|command| !command.is_empty()),
        host_config: Some(HostConfig {
            binds: Some(action.volumes.clone()),
            privileged: Some(true),
            pid_mode: given(&action.namespaces.pid),
            network_mode: given(&action.namespaces.network),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    };
    let options = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
    docker.create_container(Some(options), config).await.context("cannot create the container")?;
    docker.start_container(name, None).await.context("cannot start the container")?;

    let options = LogsOptions { follow: true, stdout: true, stderr: true, ..Default::default() };
    let mut logs = docker.logs(name, Some(options));
    while let Some(Ok(piece)) = logs.next().await {
        output.push(piece.as_ref());
    }
    match docker.wait_container(name, None).next().await.context("Docker gave no exit code")? {
        Ok(exit) => Ok(exit.status_code),
        Err(Error::DockerContainerWaitError { code, .. }) => Ok(code),
        Err(error) => Err(error.into()),
    }
}
