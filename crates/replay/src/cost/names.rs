//! The names under which calls are priced.
//!
//! One model has other prices at another host or speed. Its name then says so, as in
//! `groq/openai/gpt-oss-120b` or `claude-opus-5:fast`, and so a report shows it and `--price` can name it.

use genai_prices::Calculator;

/// Follows the name of a model that answered in Anthropic's fast mode.
pub(crate) const FAST: &str = ":fast";

/// The providers that a model's own name implies. Logs also give the first two for any server that
/// speaks their protocols.
const MAKERS: [&str; 6] = ["openai", "anthropic", "deepseek", "google", "mistral", "x-ai"];

/// Servers that people run themselves.
const LOCAL: [&str; 4] = ["ollama", "lmstudio", "llamacpp", "vllm"];

/// The name of `model` as `provider` serves it. A provider that the list lacks is taken for a gateway
/// to the model's maker.
pub(crate) fn served_by(provider: &str, model: &str) -> String {
    let is_listed_host = || {
        let listed = Calculator::bundled().find_provider(Some(provider), None).ok().flatten();
        listed.is_some_and(|listed| !MAKERS.contains(&listed.id()))
    };
    let prefix = format!("{provider}/");
    let lacks_provider = !provider.is_empty() && !model.is_empty() && !model.starts_with(&prefix);
    if lacks_provider && (is_local(provider) || is_listed_host()) {
        return prefix + model;
    }
    model.to_owned()
}

/// Whether the name is that of a model on a local server, which has no list price.
pub(super) fn runs_locally(model: &str) -> bool {
    model.split_once('/').is_some_and(|(provider, _)| is_local(provider))
}

/// Whether the list gives this provider the prices of a model's maker.
pub(super) fn charges_as_maker(provider: &str) -> bool {
    MAKERS.contains(&provider) || provider == "azure"
}

fn is_local(provider: &str) -> bool {
    let provider = provider.to_lowercase();
    let words: Vec<_> = provider.split(|letter: char| !letter.is_alphabetic()).collect();
    // A name may be two words, as `lm-studio` is.
    let mut names = words.windows(1).chain(words.windows(2)).map(<[_]>::concat);
    names.any(|name| LOCAL.contains(&name.as_str()))
}
