//! `sluice pipelet describe`.

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use serde_json::{Value, json};
use sluice_issuer::steps::pipelet::{self, Argument, Description};
use sluice_model::Object;

use super::{PipeletArgs, validated};
use crate::output::Format;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pipelet: PipeletArgs,
    /// Print the JSON Schema of its config
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub async fn run(args: &Args, scratch: &Path) -> anyhow::Result<ExitCode> {
    let description = pipelet::describe(&validated(args.pipelet.spec()?)?, scratch).await?;
    match args.output {
        None => write_text(&description, &mut io::stdout())?,
        Some(format) => format.print(&schema(&description))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn write_text(pipelet: &Description, out: &mut impl Write) -> io::Result<()> {
    if !pipelet.description.is_empty() {
        writeln!(out, "{}\n", pipelet.description)?;
    }
    if pipelet.arguments.is_empty() {
        return writeln!(out, "It declares no arguments, so its config is not checked.");
    }
    writeln!(out, "Arguments:")?;
    for argument in &pipelet.arguments {
        let facts = [
            Some(argument.kind.as_deref().unwrap_or("any").to_owned()),
            argument.syntax.clone(),
            argument.is_required().then(|| "required".into()),
            argument.default.as_ref().map(|default| format!("default {default}")),
            (argument.advanced == Some(true)).then(|| "advanced".into()),
        ];
        writeln!(out, "  {} ({})", argument.name, facts.into_iter().flatten().collect::<Vec<_>>().join(", "))?;
        for line in argument.display_label.iter().chain(&argument.help).flat_map(|text| text.lines()) {
            writeln!(out, "      {line}")?;
        }
    }
    Ok(())
}

fn schema(pipelet: &Description) -> Value {
    let required = pipelet.arguments.iter().filter(|argument| argument.is_required());
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "description": pipelet.description,
        "type": "object",
        "properties": pipelet.arguments.iter().map(|argument| (argument.name.clone(), property(argument))).collect::<Object>(),
        "required": required.map(|argument| &argument.name).collect::<Vec<_>>(),
        "additionalProperties": pipelet.arguments.is_empty(),
    })
}

fn property(argument: &Argument) -> Value {
    let keywords = [
        ("type", json!(argument.json_type())),
        ("title", json!(argument.display_label)),
        ("description", json!(argument.help)),
        ("default", json!(argument.default)),
        ("format", json!(argument.is_password().then_some("password"))),
        ("writeOnly", json!(argument.is_password().then_some(true))),
        ("x-syntax", json!(argument.syntax)),
        ("x-advanced", json!(argument.advanced)),
    ];
    keywords.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
