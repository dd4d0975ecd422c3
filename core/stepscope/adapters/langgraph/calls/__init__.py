"""The hooks that record the calls of LangChain's tools and chat models, under any engine."""
