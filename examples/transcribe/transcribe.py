"""Fetch Whisper, compile it for OpenVINO, and print what is said in a sound file."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
from transformers import TextStreamer, WhisperProcessor
from whisper import Whisper

HERE = Path(__file__).parent


def exported(name: str) -> Path:
    """The folder of the model's ONNX files and tokenizer, which the first call makes."""
    folder = HERE / "model" / name.replace("/", "--")
    if not folder.exists():
        from optimum.exporters.onnx import main_export

        unfinished = HERE / "model/unfinished"
        main_export(name, unfinished, "automatic-speech-recognition-with-past", do_validation=False)
        unfinished.rename(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="WAV, FLAC, Ogg or MP3")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a multilingual Whisper")
    args = parser.parse_args()
    try:
        channels, rate = soundfile.read(args.file, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        parser.error(str(error))

    source = exported(args.model)
    whisper, processor = Whisper(source, HERE / "out"), WhisperProcessor.from_pretrained(source)
    extractor = processor.feature_extractor
    sound = soxr.resample(channels.mean(1), rate, extractor.sampling_rate)
    streamer = TextStreamer(processor.tokenizer, skip_special_tokens=True)
    for start in range(0, len(sound), extractor.n_samples):
        piece = sound[start : start + extractor.n_samples]
        features = extractor(piece, sampling_rate=extractor.sampling_rate, return_tensors="np")
        for token in whisper.transcribe(features.input_features):
            streamer.put(np.array([token]))
    streamer.end()


if __name__ == "__main__":
    main()
