//! The flags that choose the calls to count, and their prices.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use foldback::Prices;
use foldback::replay::{Grouping, PriceBook, Pricing};
use foldback::schema::Timestamp;

use crate::options::parse_price;
use crate::text;

#[derive(Debug, clap::Args)]
pub(crate) struct Scope {
    /// Count only the calls made on this date or later, in UTC, as in 2026-11-01
    #[arg(long, value_name = "DATE", value_parser = start_of_day)]
    pub(crate) since: Option<Timestamp>,
    /// What each line of the table sums; only `usage` knows the key
    #[arg(long, value_name = "WHAT", value_parser = grouping())]
    pub(crate) by: Option<Grouping>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Prices")]
pub(crate) struct PriceFlags {
    /// A model's prices in US dollars for a million tokens, the last two for its cache; may repeat
    #[arg(long, value_name = "MODEL=IN,OUT[,READ[,WRITE]]", value_parser = own_price)]
    price: Vec<(String, Prices)>,
    /// A newer data.json of genai-prices, in place of the list that is built in
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(list_in))]
    price_list: Option<PriceBook>,
    /// Price every call as this model, or by a preset such as claude or gpt-5.6 [default: each call's own model]
    #[arg(long, value_name = "NAME", value_parser = model_named)]
    prices: Option<String>,
    /// The price of a token that is read from the cache, as a multiple of the input price
    #[arg(long, value_name = "X", value_parser = multiple)]
    read_price: Option<f64>,
    /// The same, for a token that is written to the cache
    #[arg(long, value_name = "X", value_parser = multiple)]
    write_price: Option<f64>,
    /// The same, for an output token
    #[arg(long, value_name = "X", value_parser = multiple)]
    output_price: Option<f64>,
}

impl PriceFlags {
    pub(crate) fn book(&self) -> PriceBook {
        let mut book = self.price_list.clone().unwrap_or_default();
        for (model, prices) in &self.price {
            book.own.insert(model.clone(), *prices);
        }
        book.as_model.clone_from(&self.prices);
        book.multiples.read = self.read_price;
        book.multiples.write = self.write_price;
        book.multiples.output = self.output_price;
        book
    }

    /// Whose prices these are, as in "at the list prices in genai-prices".
    pub(crate) fn describe(&self) -> String {
        let mut words = match self.prices.as_deref() {
            Some("generic") => "generic prices".to_owned(),
            Some(model) => format!("the list prices of {model} in genai-prices"),
            None => "the list prices in genai-prices for each call's model and date".to_owned(),
        };
        let multiples = [self.read_price, self.write_price, self.output_price];
        if !self.price.is_empty() || multiples.iter().any(Option::is_some) {
            words += ", or at those that you gave";
        }
        words
    }
}

fn start_of_day(text: &str) -> Result<Timestamp, &'static str> {
    let start = format!("{text}T00:00Z").parse::<jiff::Timestamp>();
    let start = start.map_err(|_| "expected a date, such as 2026-11-01")?;
    Ok(Timestamp::new(start.as_millisecond().try_into().unwrap_or(0)))
}

fn grouping() -> impl TypedValueParser<Value = Grouping> {
    let names = PossibleValuesParser::new(Grouping::ALL.iter().map(|grouping| grouping.name()));
    names.try_map(|name| {
        Grouping::ALL.iter().copied().find(|grouping| grouping.name() == name).ok_or("no such name")
    })
}

fn own_price(text: &str) -> Result<(String, Prices), &'static str> {
    let (model, prices) =
        parse_price(text).ok_or("expected MODEL=IN,OUT[,READ[,WRITE]], as in m=3,15,0.3")?;
    Ok((model.to_owned(), prices))
}

fn list_in(path: PathBuf) -> anyhow::Result<PriceBook> {
    let bytes = std::fs::read(path)?;
    Ok(PriceBook::from_json(text::decode(&bytes)?.as_bytes())?)
}

fn model_named(name: &str) -> Result<String, String> {
    let model = Pricing::named(name).and_then(|pricing| pricing.book().as_model.clone());
    let presets: Vec<_> = Pricing::presets().collect();
    model.ok_or_else(|| format!("expected a model's name, or {}", presets.join(", ")))
}

fn multiple(text: &str) -> Result<f64, &'static str> {
    let multiple = text.parse().ok().filter(|multiple| (0.0..=1e6).contains(multiple));
    multiple.ok_or("expected a multiple of the input price, such as 0.1 or 1.25")
}
