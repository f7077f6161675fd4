"""Front ends. All of them compute in float32."""
