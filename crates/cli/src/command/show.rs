//! `foldback show`.

use anyhow::Result;
use serde_json::value::RawValue;

use super::next_prompt;
use crate::exit::usage;
use crate::options::{CallNumber, Found, Setup};
use crate::screen::Screen;
use crate::show;
use crate::terminal::{self, Palette, counted};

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
    call: CallNumber,
    #[command(flatten)]
    setup: Setup,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    let (setup, palette) = (&args.setup, Palette::stdout());
    let found = setup.storage.find(&args.name).await?;
    if let Found::Recording(_, recording) = &found {
        if args.prompt.is_some() {
            return Err(usage("a recording has no next prompt; `view` shows those that were sent"));
        }
        let calls = counted(recording.calls().len(), "call");
        screen.aside(&format!("A recording of {calls}; `view` shows what each one sent."));
    }
    let conversation = args.call.conversation(found)?;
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
