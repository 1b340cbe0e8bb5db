"""The commands in a Kaldi wav.scp that only decode a file. They give the file and the channel, and never run."""

import os
import re

FILE = r"""(?P<file>"[^"$`\\]+"|'[^']+'|(?!-)[^\s"'$`\\|;&<>()*?]+)"""
SOX_FORMAT = (
    r"(?: (?:-t ?\.?wav(?:pcm)?|-r ?[\d.]+k?|-b ?(?:16|24|32)|-c ?1|-e ?si(?:gned)?(?:-integer)?|-[GRDLqs]|-V\d))*"
)
SOX_RESULT = rf"{SOX_FORMAT} -(?: (?:remix (?P<from_1>[12])|rate(?: -[vhm])? [\d.]+k?|channels 1|dither|downsample))*"
FFMPEG_QUIET = r"-(?:v|loglevel) \S+|-nostdin|-hide_banner|-nostats|-y|-threads \d+"
FFMPEG_FORMAT = r"-f wav|-(?:acodec|c:a) pcm_s16le|-ar \d+k?|-ac 1|-ab \d+k?|-vn"
FFMPEG_CHANNEL = r"""(?:-map_channel 0\.0\.|-af ["']pan=(?:mono|1c)\|c0=c)(?P<from_0>[01])["']?"""
DECODERS = (
    rf"cat {FILE}",
    rf"flac(?: (?:-[cdsfF]+|--decode|--stdout|--silent|--totally-silent))+ {FILE}(?: -[cds]+)*",
    rf"sph2pipe(?:\.exe)?(?: (?:-f (?:wav|rif)|-p|-c ?(?P<from_1>[12])))* {FILE}",
    rf"sox(?: (?:-t ?(?:wav|wavpcm|flac|sph|mp3|ogg)|-c 1|-e signed-integer|-s|-[GRDq]|-V\d))* {FILE}{SOX_RESULT}",
    rf"ffmpeg(?: (?:{FFMPEG_QUIET}))* -i {FILE}(?: (?:{FFMPEG_QUIET}|{FFMPEG_FORMAT}|{FFMPEG_CHANNEL}))* (?:-|pipe:1?)",
)
THEN_SOX = rf"(?: ?\| ?sox(?: -t ?\.?wav)? -{SOX_RESULT.replace('from_1', 'later')})?"
FORMS = [
    re.compile(rf"(?:[\w./+-]*/)?{decoder}(?: 2> ?/dev/null)?{THEN_SOX} ?\|".replace(" ?", r"\s*").replace(" ", r"\s+"))
    for decoder in DECODERS
]


def decoded_file(command: str) -> tuple[str, str] | None:
    """The file and the channel, "A", "B" or "", of a command in one of the FORMS. None for any other."""
    for form in FORMS:
        if match := form.fullmatch(command):
            found = match.groupdict()
            numbered = found.get("from_1") or found["later"]
            channel = "AB"[int(found["from_0"])] if found.get("from_0") else "AB"[int(numbered) - 1] if numbered else ""
            file = found["file"]
            return file[1:-1] if file[0] in "\"'" else os.path.expanduser(file), channel
    return None
