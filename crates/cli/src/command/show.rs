//! `foldback show`.

use anyhow::Result;
use serde_json::value::RawValue;

use super::next_prompt;
use crate::options::Setup;
use crate::screen::Screen;
use crate::show;
use crate::terminal::{self, Palette};

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The conversation
    name: String,
    /// Print whole texts, not a line of each
    #[arg(long, conflicts_with = "prompt")]
    full: bool,
    /// Print what the model would see next, under the options below: on `resume`, or after MESSAGE
    #[arg(long, value_name = "MESSAGE", num_args = 0..=1)]
    prompt: Option<Option<String>>,
    /// Print that prompt as the body of its request
    #[arg(long, requires = "prompt")]
    json: bool,
    #[command(flatten)]
    setup: Setup,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let (setup, palette) = (&args.setup, Palette::stdout());
    let conversation = setup.storage.load(&args.name).await?;
    let Some(message) = &args.prompt else {
        return Ok(terminal::print(&show::conversation(&conversation, palette, args.full))?);
    };
    let prompt = next_prompt::of(conversation, message.as_deref(), setup, screen).await?;
    let text = if args.json {
        let body = setup.model.encoder()?.encode(&prompt);
        terminal::json(&serde_json::from_slice::<&RawValue>(&body)?)? + "\n"
    } else {
        show::prompt(&prompt, &setup.budget.policy()?, palette)
    };
    Ok(terminal::print(&text)?)
}
