"""Small pages with a gloss, their XML, and archives of them."""

import io
import zipfile
from functools import cache

import numpy as np
from PIL import Image

from writerid_fast.studies.demo.hands import Hand

WIDTH, HEIGHT = 600, 480
MAIN, MARGIN = (0, 0, 600, 300), (0, 300, 600, 180)


@cache
def writing(hand, seed=0, height=300):
    return Hand.random(np.random.default_rng(hand)).write_page(np.random.default_rng([hand, seed]), WIDTH, height)


def glossed(seed=0):
    """Hand 1 above, and hand 2 in the lower margin."""
    return np.vstack([writing(1, seed), writing(2, seed, 180)])


def encoded(pixels, kind="png"):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, compress_level=1)
    return file.getvalue()


def alto(zones=(("MainZone", MAIN), ("MarginTextZone:note#1", MARGIN)), scale=1, version=4):
    """Each zone is a type, the box of its one line, and perhaps that line's type."""
    tags, blocks = "", ""
    for number, (kind, box, *line_kind) in enumerate(zones):
        tags += f'<OtherTag ID="Z{number}" LABEL="{kind}"/><OtherTag ID="L{number}" LABEL="{"".join(line_kind)}"/>'
        place = 'HPOS="{}" VPOS="{}" WIDTH="{}" HEIGHT="{}"'.format(*(scale * side for side in box))
        line = f'<TextLine ID="line{number}" TAGREFS="L{number}" {place}><String CONTENT="text"/></TextLine>'
        blocks += f'<TextBlock ID="zone{number}" TAGREFS="Z{number}">{line}</TextBlock>'
    return (
        f'<alto xmlns="http://www.loc.gov/standards/alto/ns-v{version}#"><Description><sourceImageInformation>'
        f"<fileName>1.png</fileName></sourceImageInformation></Description><Tags>{tags}</Tags><Layout>"
        f'<Page WIDTH="{scale * WIDTH}" HEIGHT="{scale * HEIGHT}"><PrintSpace>{blocks}</PrintSpace></Page></Layout></alto>'
    )


def page_xml(zones=(('custom="structure {type:MainZone;}"', MAIN), ('type="marginalia"', MARGIN)), date="2019-07-15"):
    regions = "".join(
        f'<TextRegion id="zone{number}" {kind}><TextLine id="line{number}" custom="readingOrder {{index:0;}}">'
        f'<Coords points="{x},{y} {x + width},{y} {x + width},{y + height} {x},{y + height}"/></TextLine></TextRegion>'
        for number, (kind, (x, y, width, height)) in enumerate(zones)
    )
    return (
        f'<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/{date}">'
        f'<Page imageFilename="1.png" imageWidth="{WIDTH}" imageHeight="{HEIGHT}">{regions}</Page></PcGts>'
    )


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def reading_order(collection):
    state = collection.state()
    return [[state.rows[number].name for number in numbers] for numbers in state.documents_in_order]
