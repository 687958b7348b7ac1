"""What a fit returns and how it predicts, with its file and its ONNX graph."""
