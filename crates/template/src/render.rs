//! From template text to a workflow.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use gotmpl::{MissingKey, TemplateError, Value};

use crate::functions::{self, from_json};
use crate::{Hardware, Template, Workflow};
use tinplate_yaml::LineError;

/// Tinkerbell's limit on a rendered template.
const MAX_OUTPUT: usize = 256 << 10;

impl Template {
    /// The workflow for `hardware`. `hardware_map` is the Workflow's `spec.hardwareMap`; where it
    /// has no `device_1`, that is the machine's agent ID.
    pub fn render(
        &self,
        hardware: &Hardware,
        hardware_map: &[(String, String)],
    ) -> anyhow::Result<Workflow> {
        let text = self.execute(hardware, hardware_map)?;
        Workflow::parse(&text).map_err(|error| match error.downcast_ref() {
            Some(LineError(line, problem)) => {
                // Only the key is shown, since a rendered value may be a secret.
                let source = text.lines().nth(line - 1).unwrap_or_default();
                let key = source.split_once(':').map(|(key, _)| format!(" ({}:)", key.trim()));
                anyhow!(
                    "line {line} of the rendered template{}: {problem}",
                    key.unwrap_or_default()
                )
            }
            None => error,
        })
    }

    fn execute(&self, hardware: &Hardware, map: &[(String, String)]) -> anyhow::Result<String> {
        let device = hardware.agent_id().map(|id| ("device_1", id));
        let pairs = device.into_iter().chain(map.iter().map(|(key, value)| (&**key, &**value)));
        let mut data: BTreeMap<Arc<str>, Value> =
            pairs.map(|(key, value)| (key.into(), Value::String(value.into()))).collect();
        data.insert("Hardware".into(), from_json(&hardware.go_struct, false));
        data.insert("hardware".into(), from_json(&hardware.json, true));
        data.insert("references".into(), Value::Map(Arc::default()));

        let mut output = Capped::default();
        let engine = gotmpl::Template::new("template").missing_key(MissingKey::Error);
        let parsed = engine.funcs(functions::all()).parse(&self.text);
        match parsed.and_then(|parsed| parsed.execute_fmt(&mut output, &Value::Map(data.into()))) {
            Ok(()) => Ok(output.text),
            Err(_) if output.overflowed => bail!("it renders to more than Tinkerbell's 256 KiB"),
            Err(TemplateError::MissingKey { key }) => bail!(
                "the template uses .{key}, which this Hardware does not have; check the spelling, \
                 or give a hardwareMap key with --set {key}=…"
            ),
            Err(TemplateError::UndefinedFunction(name)) => bail!(
                "tinplate has no function {name}. If it is Sprig's, that is a limit of tinplate and \
                 not a mistake in the template: of Sprig it has only {}",
                functions::sprig_names()
            ),
            Err(error) => Err(error.into()),
        }
    }
}

#[derive(Default)]
struct Capped {
    text: String,
    overflowed: bool,
}

impl fmt::Write for Capped {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.overflowed |= self.text.len() + more.len() > MAX_OUTPUT;
        if self.overflowed { Err(fmt::Error) } else { self.text.write_str(more) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn execute(text: &str) -> Result<String, String> {
        let map = [("extra".to_owned(), "given".to_owned())];
        let template = Template { text: format!("{{{{ {text} }}}}") };
        template.execute(&Hardware::sample().unwrap(), &map).map_err(|error| error.to_string())
    }

    #[test]
    fn data_and_functions_are_tinkerbells() {
        for (expression, value) in [
            ("print .device_1 .extra", "52:54:00:12:34:56given"),
            ("formatPartition (index .Hardware.Disks 0) 3", "/dev/vda3"),
            ("formatPartition \"/dev/nvme0n1\" 3", "/dev/nvme0n1p3"),
            ("formatPartition \"/dev/disk/by-id/x1\" 3", "/dev/disk/by-id/x1-part3"),
            ("netmaskToPrefixLength (index .Hardware.Interfaces 0).DHCP.IP.Netmask", "24"),
            ("netmaskToPrefixLength \"255.0.255.0\"", "0"),
            ("(index .Hardware.Interfaces 0).DHCP.UEFI", "false"),
            (".Hardware.VendorData | default \"none\" | upper | quote", "\"NONE\""),
            ("(index .hardware.spec.disks 0).device", "/dev/vda"),
            ("(fromYaml .Hardware.UserData).machine | toYaml | nindent 2", "\n  type: worker"),
        ] {
            assert_eq!(execute(expression).as_deref(), Ok(value), "{expression}");
        }
    }

    #[test]
    fn what_fails_in_tinkerbell_fails_here() {
        for (expression, problem) in [
            ("(index .Hardware.Interfaces 0).DHCP.IP.Hostname", ".Hostname"),
            (".hardware.spec.vendorData", ".vendorData"),
            (".Hardware.Metadata.Facility.PlanSlug", "PlanSlug"),
            ("index .Hardware.Disks 1", "out of range"),
            (
                "formatPartition \"/dev/sda\" (index .hardware.spec.interfaces 0).dhcp.ip.family",
                "wants an int",
            ),
            ("range 300000 }}x{{ end", "256 KiB"),
            ("sha256sum \"a\"", "a limit of tinplate"),
        ] {
            let error = execute(expression).unwrap_err();
            assert!(error.contains(problem), "{expression}: {error}");
        }
    }
}
