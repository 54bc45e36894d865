//! The kinds of file that hold a template or a machine.
#![cfg(test)]

use tinplate_tinkerbell::{Hardware, Template, TemplateFile};

const BARE: &str = "name: t\ntasks:\n  - name: a\n    worker: {{ .device_1 }}\n";
const MACHINE: &str = "apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: one, namespace: n}
spec:
  agentID: agent
  metadata: {instance: {id: instance}}
  references:
    key: {version: v1, resource: secrets, name: s, namespace: n}
    absent: {version: v1, resource: configmaps, name: s, namespace: n}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {token: hi}
";

fn block(text: &str, indent: usize) -> String {
    text.lines().map(|line| format!("{:indent$}{line}\n", "")).collect()
}

/// Each way to save `text`, and the line that its fourth line is then on.
fn forms(text: &str) -> Vec<(String, usize)> {
    let quoted = serde_json::Value::from(text).to_string();
    let resource = format!("kind: Template\nspec:\n  data: | # name\n{}", block(text, 4));
    let machine = "kind: TinkerbellMachineTemplate\nspec:\n  template:\n    spec:\n      templateOverride: |\n";
    let folded = quoted.replace("\\n", "\\n\\\n").replace("\n ", "\n\\ ").replace('\n', "\n    ");
    vec![
        (text.into(), 4),
        (format!("# a comment\n---\n{text}"), 6),
        (format!("kind: Secret\n---\n{text}---\nkind: ConfigMap\n"), 6),
        (format!("{machine}{}", block(text, 8)), 9),
        (block(&resource, 2), 7),
        (format!("kind: List\nitems:\n-\n{}", block(&resource, 2)), 10),
        (
            format!(
                "{{\n\"kind\": \"TinkerbellCluster\",\n\"spec\": {{\"templateOverride\": {quoted}}}}}"
            ),
            3,
        ),
        (format!("kind: Template\nspec:\n  data: {}\n", folded), 6),
        (resource.replace("data: |", "data: &a |"), 7),
        (resource.replace("data: |", "data: &a\n    |"), 8),
        (resource.replace("data: |", "data: !!str # |\n\n    &a\n    |+"), 10),
        (resource, 7),
    ]
}

#[test]
fn every_form_renders_alike_and_errors_point_into_the_file() {
    let render = |file: &str| Template::find(file)?.render(&Hardware::sample()?, &[]);
    for (file, _) in forms(BARE) {
        assert_eq!(render(&file).unwrap(), render(BARE).unwrap(), "{file}");
    }
    for mistake in [".nothing", "\"[a]\"", "\"a: b\""] {
        for (file, line) in forms(&BARE.replace(".device_1", mistake)) {
            let error = render(&file).unwrap_err().to_string();
            assert!(error.starts_with(&format!("line {line}: ")), "{file}\n{error}");
        }
    }
}

#[test]
fn one_of_several_templates_is_chosen_by_name() {
    let file = format!(
        "{BARE}---\nkind: Template\nmetadata: {{name: r}}\nspec: {{data: other}}\n---\n{}",
        BARE.replace("name: t", "name: u")
    );
    let select = |name| TemplateFile::parse(&file).unwrap().select(name);
    assert!(select(None).unwrap_err().to_string().ends_with("--template: t, r, u"));
    assert_eq!(
        select(Some("r")).unwrap().render_text(&Hardware::sample().unwrap(), &[]).unwrap(),
        "other"
    );
    assert!(
        Template::find("apiVersion: v1\nkind: Secret")
            .unwrap_err()
            .to_string()
            .contains("holds no")
    );
}

#[test]
fn device_1_is_what_the_workflows_maker_gives() {
    let worker = |file: &str, map: &[(String, String)]| {
        Template::find(file)
            .unwrap()
            .render(&Hardware::find(MACHINE).unwrap(), map)
            .unwrap()
            .tasks
            .remove(0)
            .worker
    };
    let resource =
        format!("kind: Template\nmetadata: {{name: t}}\nspec:\n  data: |\n{}", block(BARE, 4));
    let with_workflow = format!(
        "{resource}---\nkind: Workflow\nspec: {{templateRef: t, hardwareMap: {{device_1: mapped}}}}"
    );
    assert_eq!(worker(&resource, &[]), "agent");
    assert_eq!(worker(&forms(BARE)[3].0, &[]), "instance");
    assert_eq!(worker(&with_workflow, &[]), "mapped");
    assert_eq!(worker(&with_workflow, &[("device_1".into(), "set".into())]), "set");
}

#[test]
fn references_come_from_the_hardwares_file() {
    let render =
        |text| Template::find(text).unwrap().render_text(&Hardware::find(MACHINE).unwrap(), &[]);
    assert_eq!(
        render("{{ .references.key.data }} {{ keys .references }}").unwrap(),
        "map[token:aGk=] [key]"
    );
    assert!(
        render("{{ .references.absent }}").unwrap_err().to_string().contains("--hardware file")
    );
}

#[test]
fn a_wrong_hardware_is_refused_with_its_line() {
    for (old, new, words) in [
        ("agentID: agent", "agentID: 7", "line 5: spec.agentID must be text"),
        ("agentID: agent", "userdata: a", "line 5: spec has no field userdata; write userData"),
        ("agentID: agent", "disks: /dev/sda", "line 5: spec.disks must be a list"),
        (
            "kind: Hardware",
            "kind: Machine",
            "`kind: Hardware`, only the kinds {\"Machine\", \"Secret\"}",
        ),
        ("kind: Secret", "kind: Hardware", "--machine: one, s"),
    ] {
        let error = Hardware::find(&MACHINE.replace(old, new)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let render = |file: &str| {
        Template::find("{{ .hardware }}")
            .unwrap()
            .render_text(&Hardware::find(file).unwrap(), &[])
            .unwrap()
    };
    let padded = MACHINE
        .replace("name: one", "name: one, remarks: a, labels: ~")
        .replace("{id: instance}", "{id: instance, rescue: false}, bonding_mode: 0.0");
    assert_eq!(render(&padded), render(MACHINE));
    let two =
        format!("{}---\n{MACHINE}", MACHINE.replace("one", "two").replace("agent\n", "second\n"));
    assert_eq!(Hardware::select(&two, Some("two")).unwrap().agent_id(), Some("second"));
}
