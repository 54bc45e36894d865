//! What the machine's console tells about the join.

use std::collections::VecDeque;

use anyhow::{bail, ensure};

/// What the user data prints when it finds Cluster API's sentinel file.
pub const JOINED: &str = "The bootstrap has succeeded";

/// Enough to hold kubeadm's error, the services' logs after it and cloud-init's last lines.
const TAIL_LINES: usize = 60;

/// The lines that have been seen so far.
#[derive(Default)]
pub struct Console {
    recent: VecDeque<String>,
    has_cloud_init_started: bool,
    has_joined: bool,
    kubeadm_error: Option<String>,
}

impl Console {
    /// Takes in the next line. It is an error if the line shows that the machine will never join.
    pub fn read(&mut self, line: &str) -> anyhow::Result<()> {
        if self.recent.len() == TAIL_LINES {
            self.recent.pop_front();
        }
        self.recent.push_back(line.to_owned());

        if line.contains(JOINED) {
            self.has_joined = true;
        } else if let Some((_, error)) = line.split_once("error execution phase ") {
            // The run goes on a little, since the services' logs follow.
            self.kubeadm_error = Some(error.to_owned());
        } else if line.contains("Cloud-init v.") {
            self.has_cloud_init_started = true;
            if line.contains(" finished at ") && !self.has_joined {
                match &self.kubeadm_error {
                    Some(error) => bail!("`kubeadm join` failed in the phase {error}"),
                    None => bail!("cloud-init finished, and the machine has not joined"),
                }
            }
        } else if line.trim_end().ends_with(" login:") {
            // systemd holds the prompt back until cloud-init's first two stages are over.
            ensure!(self.has_cloud_init_started, "the system started without cloud-init");
        } else if line.contains("Failed to start cloud-init") {
            bail!("cloud-init failed");
        } else if line.contains("emergency mode") || line.contains("Dropping to a shell") {
            bail!("the system could not finish starting");
        }
        Ok(())
    }

    /// Whether `kubeadm join` has succeeded.
    pub fn has_joined(&self) -> bool {
        self.has_joined
    }

    /// The latest lines.
    pub fn tail(&self) -> String {
        Vec::from(self.recent.clone()).join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STARTED: &str =
        "cloud-init[301]: Cloud-init v. 22.4.2 running 'init-local' at Sat, 26 Dec";
    const FINISHED: &str = "cloud-init[502]: Cloud-init v. 22.4.2 finished at Sat, 26 Dec";
    const PROMPT: &str = "worker-1 login: ";

    fn has_joined_after(lines: &[&str]) -> Result<bool, String> {
        let mut console = Console::default();
        for line in lines {
            console.read(line).map_err(|error| error.to_string())?;
        }
        Ok(console.has_joined())
    }

    #[test]
    fn a_join_may_outlast_the_login_prompt() {
        assert_eq!(has_joined_after(&[STARTED, PROMPT]), Ok(false));
        assert_eq!(has_joined_after(&[STARTED, PROMPT, JOINED, FINISHED]), Ok(true));
    }

    #[test]
    fn a_failed_join_is_explained_in_kubeadms_words() {
        let failure = "cloud-init[455]: error: error execution phase preflight: the CA is invalid";
        let error = has_joined_after(&[STARTED, failure, FINISHED]).unwrap_err();
        assert_eq!(error, "`kubeadm join` failed in the phase preflight: the CA is invalid");
    }

    #[test]
    fn a_machine_that_will_never_join_is_not_waited_for() {
        assert!(has_joined_after(&[STARTED, FINISHED]).unwrap_err().contains("has not joined"));
        assert!(has_joined_after(&[PROMPT]).unwrap_err().contains("without cloud-init"));
        assert!(
            has_joined_after(&["[FAILED] Failed to start cloud-init…l cloud-init job"]).is_err()
        );
        assert!(has_joined_after(&["You are in emergency mode."]).is_err());
    }
}
