//! The pictures and files that attachments hold, in any protocol's spelling.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use crate::json::{Json, Object};
use crate::schema::{Document, Image, Part};

/// What an attachment holds. `None` for a sound, a film, or a file that is given only by its id.
pub(crate) fn attachment(json: Json<'_>) -> Option<Part> {
    let part = json.object()?;
    match part.tag().to_ascii_lowercase().as_str() {
        "image" | "image_url" | "input_image" => image(&part).map(Part::from),
        "document" | "file" | "input_file" => document(&part).map(Part::from),
        _ => None,
    }
}

/// The image at an address, which may be a `data:` URL.
pub fn image_at(url: &str) -> Image {
    match data_url(url) {
        Some((media_type, data)) => {
            Image::Base64 { media_type: media_type.into(), data: data.into() }
        }
        None => Image::Url(url.into()),
    }
}

/// The media type and the Base64 in a `data:` URL.
pub(crate) fn data_url(url: &str) -> Option<(&str, &str)> {
    url.strip_prefix("data:")?.split_once(";base64,")
}

fn image(part: &Object<'_>) -> Option<Image> {
    let source = part.first(&["source", "image_url"]).and_then(Json::object);
    let text = |keys| source.as_ref().unwrap_or(part).first(keys)?.text();
    let media_type = text(&["media_type", "mime_type", "mimeType"]);
    match media_type.zip(text(&["data", "base64"])) {
        Some((media_type, data)) => Some(Image::Base64 { media_type, data }),
        None => Some(image_at(&text(&["image_url", "url"])?)),
    }
}

fn document(part: &Object<'_>) -> Option<Document> {
    let (source, file) = (part.child("source"), part.child("file"));
    let name = part.first(&["title", "filename"]).or(file.get("filename")).and_then(Json::text);
    let name = name.unwrap_or_else(|| "document".to_owned());
    if source.tag() == "text" {
        return Some(Document::text(name, source.text("data")?));
    }
    let data = source.get("data").or(part.get("file_data")).or(file.get("file_data"))?.text()?;
    let declared = source.text("media_type").unwrap_or_default();
    let (media_type, base64) = data_url(&data).unwrap_or((&declared, &data));
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    if media_type.starts_with("text/") {
        return Some(Document::text(name, String::from_utf8(bytes).ok()?));
    }
    let is_unnamed = matches!(media_type, "" | "application/octet-stream");
    let is_pdf = media_type == "application/pdf" || is_unnamed && bytes.starts_with(b"%PDF-");
    is_pdf.then(|| Document::pdf(name, &bytes))
}
