//! One chart as a file for a paper.

use pdf_writer::{Content, Finish, Name, Pdf, Rect, Ref, TextStr};
use svg2pdf::usvg::{Options, Tree};

use crate::text::{FONT, FONT_NAME};
use crate::{Chart, Error};

/// How wide a figure is, in the two-column styles of the ACM and the IEEE. At that size its text is 7.5 points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// One column: 240 points, or 3.33 inches.
    Column,
    /// Both columns: 504 points, or 7 inches.
    Page,
}

/// A chart that has been drawn.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Figure {
    /// A name for its file, made from its title, with no extension.
    pub name: String,
    /// The image. Its text is text, in Helvetica or Arial.
    pub svg: String,
}

impl Figure {
    /// How the SVG of every figure starts.
    pub const SVG_START: &str = r#"<svg class="sealmem" "#;
    /// What the PDF of every figure has in its first object.
    pub const PDF_CREATOR: &str = "/Creator (sealmem)";

    pub(crate) fn of(
        name: &str,
        chart: &Chart,
        width: Option<Width>,
    ) -> Result<Option<Self>, Error> {
        let svg =
            chart.svg(width).map_err(|error| Error(format!("cannot draw {name}: {error}")))?;
        Ok(svg.map(|svg| Self { name: name.to_owned(), svg }))
    }

    /// The same image as a PDF of one page. Its font is embedded, as publishers require, and is the same on any host.
    ///
    /// # Errors
    /// If it cannot be converted.
    pub fn pdf(&self) -> Result<Vec<u8>, Error> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error(format!("cannot make a PDF of {}: {cause}", self.name))
        };
        let mut options = Options { dpi: 72.0, ..Options::default() };
        options.fontdb_mut().load_font_data(FONT.to_vec());
        options.fontdb_mut().set_sans_serif_family(FONT_NAME);
        let tree = Tree::from_str(&self.svg, &options).map_err(|error| failed(&error))?;
        let (objects, image) =
            svg2pdf::to_chunk(&tree, Default::default()).map_err(|error| failed(&error))?;

        // `svg2pdf::to_pdf` would do, but its file does not say who made it, and only our own may be replaced.
        let first_free = objects.refs().map(Ref::get).max().unwrap_or(0) + 1;
        let [info, catalog, pages, page, content] =
            [0, 1, 2, 3, 4].map(|number| Ref::new(first_free + number));
        let size = tree.size();
        let image_name = Name(b"Figure");
        let mut pdf = Pdf::new();
        pdf.set_version(1, 5);
        pdf.document_info(info).creator(TextStr("sealmem"));
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([page]).count(1);
        let mut writer = pdf.page(page);
        writer.parent(pages).contents(content).media_box(Rect::new(
            0.0,
            0.0,
            size.width(),
            size.height(),
        ));
        writer.resources().x_objects().pair(image_name, image);
        writer.finish();
        let mut drawing = Content::new();
        drawing.transform([size.width(), 0.0, 0.0, size.height(), 0.0, 0.0]).x_object(image_name);
        pdf.stream(content, &drawing.finish());
        pdf.extend(&objects);
        Ok(pdf.finish())
    }
}
