"""What a stream is: its definition, and its SQL taken apart into what is done when."""
