"""How gates with several baseline runs treat models that were really trained."""
